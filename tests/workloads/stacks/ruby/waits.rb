# Waits in the way that its argument names, once it has read a line.
require "monitor"

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def nap
  sleep 0.05 # line of the nap
end

def callback
  [1].each { nap }
end

def fiber
  Fiber.new { nap }.resume
end

def descend(depth) = depth.zero? ? nap : descend(depth - 1)

def deep
  descend(100)
  descend(1000)
end

def reprice(lock, held)
  lock.synchronize do
    held << true
    sleep 0.1
  end
end

def reserve(lock)
  start = now
  lock.synchronize { now - start }
end

def contend(lock)
  held = Queue.new
  waits = Array.new(3) do
    holder = Thread.new { reprice(lock, held) }
    held.pop
    reserve(lock).tap { holder.join }
  end
  puts "waited_ns #{waits.sum}"
end

def mutex = contend(Mutex.new)

def monitor = contend(Monitor.new)

def keep(lock, held)
  lock.synchronize do
    held << true
    sleep
  end
end

def hang
  lock, held = Mutex.new, Queue.new
  keeper = Thread.new { keep(lock, held) }
  held.pop
  waiter = Thread.new { reserve(lock) }
  Thread.pass until waiter.stop?
  puts "keeper #{keeper.native_thread_id}", "done"
  $stdin.gets
end

def crunch
  sum = 0
  sum += 1 while true
end

def answer = 5.times { sleep 0.01 }

def await_work(queue) = queue.pop

def gvl
  queue = Queue.new
  consumer = Thread.new { await_work(queue) }
  cruncher = Thread.new { crunch }
  start = now
  Thread.new { answer }.join
  puts "waited_ns #{now - start - 50_000_000}", "cruncher #{cruncher.native_thread_id}"
  cruncher.kill.join
  queue << 1
  consumer.join
end

def churn
  200.times do |n|
    eval("-> { sleep 0.002 }", nil, "fleeting_#{n}.rb", n / 100 + 1).call
    GC.start if n % 5 == 0
  end
end

def long
  eval("x = 0\n" + "x += 1\n" * 900 + "nap\n" + "x += 1\n" * 9, nil, "long.rb", 1)
  sleep 0.3
end

$stdout.sync = true
puts "ready"
$stdin.gets # line of the read
send(ARGV[0])
