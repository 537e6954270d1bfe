"""Waits in the way that its argument names, once it is told to go."""

import ctypes
import os
import signal
import sys
import threading
import time

stock_lock = threading.Lock()


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def report(**figures):
    for name, value in figures.items():
        print(name, value)
    print("done", flush=True)


class Stock:
    def reserve(self):
        began = time.monotonic_ns()
        with stock_lock:  # line of reserve
            return time.monotonic_ns() - began

    def reprice(self, held):
        with stock_lock:
            held.set()
            time.sleep(0.05)  # line of reprice


def lock():
    waited_ns = 0
    for _ in range(6):
        held = threading.Event()
        holder = start(Stock().reprice, held)
        held.wait()
        waited_ns += Stock().reserve()
        holder.join()
    report(waited_ns=waited_ns)


def first_nap():
    time.sleep(0.002)


def zweite_größe_睡眠():
    time.sleep(0.006)


def alternate():
    """The stack has changed several times before the recorder reads any record."""
    spent = {first_nap: 0, zweite_größe_睡眠: 0}
    for function in list(spent) * 40:
        began = time.monotonic_ns()
        function()
        spent[function] += time.monotonic_ns() - began
    report(first_ns=spent[first_nap], second_ns=spent[zweite_größe_睡眠])


def crunch(until):
    while time.monotonic() < until:
        sum(range(1000))


def answer(until):
    while time.monotonic() < until:
        time.sleep(0.0001)


def gil():
    until = time.monotonic() + 1
    cruncher = start(crunch, until)
    answer(until)
    report(cruncher=cruncher.native_id)


def compare_slowly(left, right):
    time.sleep(0.05)
    return 0


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare_slowly)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def callback():
    sort_in_c()
    report()


class Order:
    def __init__(self, seconds):
        time.sleep(seconds)


def construct():
    """The last call is one that the interpreter has specialised."""
    for seconds in [0] * 100 + [0.05]:
        Order(seconds)
    report()


def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0.05)


def deep():
    descend(100)
    descend(500)
    report()


def fork():
    if not os.fork():
        zweite_größe_睡眠()
        os._exit(0)
    os.wait()
    report()


def churn():
    """Each function is freed as soon as it has slept, and the next takes its memory."""
    for number in range(300):
        names = {"time": time}
        exec(f"def fleeting_{number}(): time.sleep(0.001)", names)
        exec(f"def caller_{number}(): fleeting_{number}()", names)
        names[f"caller_{number}"]()
        names.clear()
    report()


def last_nap():
    time.sleep(0.05)  # line of last_nap


def exit_at_once():
    last_nap()
    os._exit(0)


def wait_to_be_killed():
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    time.sleep(60)


IN_SUB_INTERPRETER = """
import time
def inner_nap(): time.sleep(0.05)
for _ in range(4): inner_nap()
"""


def enter_sub_interpreter():
    first_nap()
    first_nap()
    if sys.version_info >= (3, 13):
        import _interpreters as interpreters
    else:
        import _xxsubinterpreters as interpreters
    interpreter = interpreters.create()
    interpreters.run_string(interpreter, IN_SUB_INTERPRETER)
    interpreters.destroy(interpreter)


def sub_interpreter():
    start(enter_sub_interpreter).join()
    report()


def garbage():
    """Sleeps while its own frame, as Python 3.11 lays it out, leads to itself and to nowhere."""
    frame = ctypes.c_uint64.from_address(id(sys._getframe()) + 24).value
    previous = ctypes.c_uint64.from_address(frame + 48)
    true_value = previous.value
    for wrong in (frame, 8, id(stock_lock)):
        previous.value = wrong
        time.sleep(0.02)
    previous.value = true_value
    report()


def sleep_for_good(asleep):
    asleep.release()
    time.sleep(3600)


def main():
    asleep = threading.Semaphore(0)
    for _ in range(20):
        start(sleep_for_good, asleep)
        asleep.acquire()
    print("ready", flush=True)
    sys.stdin.readline()
    globals()[sys.argv[1]]()
    sys.stdin.readline()


main()
