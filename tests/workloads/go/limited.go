// limited ADDRESS URL: an HTTP server that fetches URL over at most two connections.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

var client = http.Client{Transport: &http.Transport{MaxConnsPerHost: 2}}

func fetch(out http.ResponseWriter, _ *http.Request) {
	answer, err := client.Get(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	defer answer.Body.Close()
	io.Copy(out, answer.Body)
}

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	log.Fatal(http.Serve(listener, http.HandlerFunc(fetch)))
}
