// Its goroutines call only functions with no check of the stack, so a signal must preempt them.
package main

import "fmt"

//go:noinline
func step(n uint32) uint32 {
	n ^= n >> 3
	n += n
	if n&2 == 0 {
		return n/7 + 1
	}
	return n*5 + 3
}

func spin(n uint32) {
	for {
		next := step(n)
		if next != step(n) {
			panic(n)
		}
		n = next
	}
}

func main() {
	for i := uint32(0); i < 6; i++ {
		go spin(i)
	}
	fmt.Println("ready")
	select {}
}
