// Go calls C, which calls back into Go, which waits in one of several ways.
package main

// int visit_all(int way);
import "C"

import (
	"fmt"
	"sync"
	"syscall"
	"time"
)

const (
	parked = iota
	inShortCalls
	inOneCall
	nested
)

var arrived sync.WaitGroup

//go:noinline
func sleepInKernel(length time.Duration) {
	for {
		span := syscall.NsecToTimespec(int64(length))
		_ = syscall.Nanosleep(&span, nil)
	}
}

//export onVisit
func onVisit(way C.int) {
	if way == nested {
		C.visit_all(inShortCalls)
	}
	arrived.Done()
	switch way {
	case parked:
		time.Sleep(time.Hour)
	case inShortCalls:
		sleepInKernel(10 * time.Millisecond)
	case inOneCall:
		sleepInKernel(time.Hour)
	}
}

//go:noinline
func startParked() { C.visit_all(parked) }

//go:noinline
func startShortCalls() { C.visit_all(inShortCalls) }

//go:noinline
func startOneCall() { C.visit_all(inOneCall) }

//go:noinline
func startNested() { C.visit_all(nested) }

func main() {
	arrived.Add(4)
	go startParked()
	go startShortCalls()
	go startOneCall()
	go startNested()
	arrived.Wait()
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
