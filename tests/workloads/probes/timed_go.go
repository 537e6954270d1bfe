// Calls from 100 goroutines, whose stacks grow and move within each. Input as for timed_calls.c.
package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

var insideNs int64

//go:noinline
func grow(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + room[depth%64]
}

//go:noinline
func awaitStock() {
	time.Sleep(20 * time.Millisecond)
}

// Its own frame is larger than a new goroutine's stack, so it starts twice.
//
//go:noinline
func handle(number int) int {
	var room [4096]int
	start := time.Now()
	room[number%4096] = grow(500)
	awaitStock()
	atomic.AddInt64(&insideNs, int64(time.Since(start)))
	return room[number%4096]
}

//go:noinline
func serve(work func()) {
	work()
}

// The panic leaves what lies below this frame as it is.
//
//go:noinline
func serveDeep(work func()) byte {
	var room [8192]byte
	room[insideNs%8192] = 1
	serve(work)
	return room[insideNs%4096]
}

// One goroutine stays in its call. Of two that panic, one then ends and one lives on.
func playPanics() {
	done := make(chan bool)
	fail := func() {
		defer func() { _ = recover() }()
		serveDeep(func() { panic("refused") })
	}
	go serve(func() { done <- true; select {} })
	go func() { fail(); done <- true; select {} }()
	go func() { fail(); done <- true }()
	for i := 0; i < 3; i++ {
		<-done
	}
}

func main() {
	var scene string
	var count int
	fmt.Println("ready")
	for {
		if _, err := fmt.Scan(&scene, &count); err != nil {
			return
		}
		if scene == "panics" {
			playPanics()
			fmt.Println("done")
			continue
		}
		var group sync.WaitGroup
		var sum int64
		for number := 0; number < 100; number++ {
			group.Add(1)
			go func() {
				defer group.Done()
				for call := 0; call < count; call++ {
					atomic.AddInt64(&sum, int64(handle(call)))
				}
			}()
		}
		group.Wait()
		fmt.Printf("sum %d\ninside_ns %d\ndone\n", sum, insideNs)
	}
}
