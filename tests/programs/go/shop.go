// usage: shop PORT. Each path but / takes about a second, for one cause.
package main

import (
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

var stock sync.Mutex

func countStock(held chan bool) {
	stock.Lock()
	held <- true
	time.Sleep(time.Second)
	stock.Unlock()
}

func reserve() {
	held := make(chan bool)
	go countStock(held)
	<-held
	stock.Lock()
	defer stock.Unlock()
}

//go:noinline
func renderInvoice() (sum int) {
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		for i := 0; i < 100000; i++ {
			sum += i ^ sum
		}
	}
	return sum
}

func awaitInvoice() {
	done := make(chan int)
	go func() { done <- renderInvoice() }()
	<-done
}

func askPrices(port string) {
	if reply, err := http.Get("http://127.0.0.1:" + port + "/prices?1000"); err == nil {
		io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
}

func main() {
	http.HandleFunc("/", func(out http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/reserve":
			reserve()
		case "/invoice":
			awaitInvoice()
		case "/prices":
			askPrices(request.URL.RawQuery)
		}
		io.WriteString(out, "ok")
	})
	http.ListenAndServe("127.0.0.1:"+os.Args[1], nil)
}
