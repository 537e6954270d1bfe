// shifts ADDRESS: answers each line of one connection with the id of the goroutine that read it.
// After the line "last", that goroutine ends, and the next one gets its g.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"runtime"
	"time"
)

func serve(client net.Conn, input *bufio.Reader, done chan<- bool) {
	stack := make([]byte, 64)
	id := bytes.Fields(stack[:runtime.Stack(stack, false)])[1]
	for line := ""; line != "last\n"; {
		var err error
		if line, err = input.ReadString('\n'); err != nil {
			select {}
		}
		// Long enough for every request to get a row.
		time.Sleep(time.Millisecond)
		fmt.Fprintf(client, "%s\n", id)
	}
	done <- true
}

func main() {
	runtime.GOMAXPROCS(1)
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	client, err := listener.Accept()
	if err != nil {
		log.Fatal(err)
	}
	for input, done := bufio.NewReader(client), make(chan bool, 1); ; <-done {
		go serve(client, input, done)
	}
}
