# A page that waits and computes. It answers with the time that it waited.
class Shop
  def call(_env)
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    sleep 0.02 # line of the wait
    waited = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
    i = 0
    i += 1 while i < 12_000_000 # line of the work
    [200, { "Content-Length" => waited.to_s.size.to_s }, [waited.to_s]]
  end
end

run Shop.new
