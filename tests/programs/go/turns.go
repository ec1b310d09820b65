// The first goroutine waits for one thing after another. With an argument, two switch as fast
// as they can instead.
package main

import (
	"os"
	"runtime"
	"sync"
	"time"
)

const delay = 300 * time.Millisecond

var lock sync.Mutex

func hold(held chan bool) {
	lock.Lock()
	held <- true
	time.Sleep(2 * delay)
	lock.Unlock()
}

//go:noinline
func takeLock() {
	held := make(chan bool)
	go hold(held)
	<-held
	lock.Lock()
}

func produce(results chan int) {
	time.Sleep(2 * delay)
	results <- 1
}

//go:noinline
func choose() {
	results, never := make(chan int), make(chan int)
	go produce(results)
	select {
	case <-results:
	case <-never:
	}
}

//go:noinline
func awaitTimer() { <-time.After(delay) }

//go:noinline
func awaitDeadline() {
	done := make(chan bool)
	time.AfterFunc(delay, func() { close(done) })
	<-done
}

// With one P, its short sleeps end only when the other's turns do.
//
//go:noinline
func starve() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	end := time.Now().Add(delay)
	go func() {
		for time.Now().Before(end) {
		}
	}()
	for time.Now().Before(end) {
		time.Sleep(time.Millisecond)
	}
}

func hang() { <-make(chan int) }

// Its neighbour is ready in each pause.
func collect() {
	done := make(chan bool)
	go func() {
		for end := time.Now().Add(delay); time.Now().Before(end); {
		}
		done <- true
	}()
	for i := 0; i < 10; i++ {
		runtime.GC()
	}
	<-done
}

func play() {
	ball := make(chan int)
	go func() {
		for {
			ball <- <-ball
		}
	}()
	for i := 0; i < 100000; i++ {
		ball <- 1
		<-ball
	}
}

func main() {
	if len(os.Args) > 1 {
		play()
		return
	}
	go hang()
	takeLock()
	choose()
	awaitTimer()
	awaitDeadline()
	starve()
	go collect()
	time.Sleep(2 * delay)
	println("done")
}
