// go_server serve N: an HTTP server with N more goroutines, which wake every second. Prints its address.
// go_server load ADDRESS N: N connections, to any HTTP server. For each line of input, prints how many replies have come.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func serve(sleepers int) {
	for i := 0; i < sleepers; i++ {
		go func(pause time.Duration) {
			for ; ; pause = time.Second {
				time.Sleep(pause)
			}
		}(time.Duration(i) * time.Second / time.Duration(sleepers))
	}
	var lock sync.Mutex
	var served int
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		lock.Lock()
		served++
		number := served
		lock.Unlock()
		fmt.Fprintln(reply, number)
	})))
}

// Returns whether the connection stays open.
func readReply(input *bufio.Reader) bool {
	length, stays := 0, true
	for line := must(input.ReadSlice('\n')); len(line) > 2; line = must(input.ReadSlice('\n')) {
		const name = "Content-Length: "
		if len(line) > len(name) && bytes.EqualFold(line[:len(name)], []byte(name)) {
			length = must(strconv.Atoi(string(line[len(name) : len(line)-2])))
		}
		stays = stays && !bytes.EqualFold(line, []byte("Connection: close\r\n"))
	}
	must(input.Discard(length))
	return stays
}

// The client does as little as it can, so that the server is the limit.
func load(address string, connections int) {
	var replies int64
	for i := 0; i < connections; i++ {
		go func() {
			request, input := []byte("GET / HTTP/1.1\r\nHost: bench\r\n\r\n"), bufio.NewReaderSize(nil, 1<<14)
			for {
				server := must(net.Dial("tcp", address))
				input.Reset(server)
				for stays := true; stays; atomic.AddInt64(&replies, 1) {
					must(server.Write(request))
					stays = readReply(input)
				}
				server.Close()
			}
		}()
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(atomic.LoadInt64(&replies))
	}
}

func main() {
	if os.Args[1] == "load" {
		load(os.Args[2], must(strconv.Atoi(os.Args[3])))
	} else {
		serve(must(strconv.Atoi(os.Args[2])))
	}
}
