// relay ADDRESS URL: an HTTP server that fetches URL twice for each request.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

func fetch() {
	answer, err := http.Get(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	defer answer.Body.Close()
	io.Copy(io.Discard, answer.Body)
}

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fetch()
		fetch()
		io.WriteString(out, "ok")
	})))
}
