// Parks in an inlined call, and has room in its data for a test to put a second runtime.moduledata.
package main

import (
	"fmt"
	"time"
)

var spare = [64]uint64{0x5350415245574f52}

func inlinedNap() {
	time.Sleep(time.Hour)
}

//go:noinline
func rest() {
	inlinedNap()
}

func main() {
	spare[63]++
	fmt.Println("ready")
	rest()
}
