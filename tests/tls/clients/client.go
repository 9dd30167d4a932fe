// CLIENT MODE FILE HOST...: posts the file to all the hosts at once, and prints the responses.
package main

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"syscall"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Runs the action in a new goroutine, that far down its stack.
func atDepth(depth int, action func()) {
	done := make(chan byte)
	go func() { done <- descend(depth, action) }()
	<-done
}

//go:noinline
func descend(depth int, action func()) byte {
	var padding [40]byte
	if depth == 0 {
		action()
		return 0
	}
	padding[depth%len(padding)] = descend(depth-1, action)
	return padding[0]
}

func head(host string, body []byte) []byte {
	const format = "POST / HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
	return []byte(fmt.Sprintf(format, host, len(body)))
}

func inSingleWrites(host string, body []byte) []byte {
	connection := must(tls.Dial("tcp", host+":443", nil))
	defer connection.Close()
	must(connection.Write(head(host, body)))
	for size := 1; len(body) > 0; size *= 4 {
		if size > len(body) {
			size = len(body)
		}
		body = body[must(connection.Write(body[:size])):]
	}
	response, _ := io.ReadAll(connection)
	return response
}

// Each call starts at another depth, so the stack grows at every point of Read and Write in turn. Read's
// buffer is on that stack, and moves with it.
func onGrowingStacks(host string, body []byte) (response []byte) {
	connection := must(tls.Dial("tcp", host+":443", nil))
	defer connection.Close()
	request := bytes.NewBuffer(append(head(host, body), body...))
	for turn := 0; request.Len() > 0; turn++ {
		atDepth(turn%200, func() { must(connection.Write(request.Next(500))) })
	}
	var err error
	for turn := 0; err == nil; turn++ {
		atDepth(turn%200, func() {
			var piece [500]byte
			var size int
			size, err = connection.Read(piece[:])
			response = append(response, piece[:size]...)
		})
	}
	return response
}

func withNetHTTP(host string, body []byte) []byte {
	response := must(http.Post("https://"+host+"/", "application/octet-stream", bytes.NewReader(body)))
	return must(io.ReadAll(response.Body))
}

func main() {
	modes := map[string]func(string, []byte) []byte{
		"plain": inSingleWrites, "growing": onGrowingStacks, "http": withNetHTTP,
	}
	// Mapped, so that no page of it is in memory when a write starts.
	file := must(os.Open(os.Args[2]))
	size := int(must(file.Stat()).Size())
	body := must(syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_PRIVATE))
	responses := make(chan []byte)
	for _, host := range os.Args[3:] {
		go func(host string) { responses <- modes[os.Args[1]](host, body) }(host)
	}
	for range os.Args[3:] {
		must(os.Stdout.Write(<-responses))
	}
}
