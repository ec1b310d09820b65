// Spins in known stacks: in Go, in C, in Go that C has called, and deep down.
package main

/*
extern void calledBack(void);
static __attribute__((noinline)) void spin_in_c(void) { for (volatile int i = 0; i < 100000000; i++); }
static __attribute__((noinline)) void enter_c(void) { spin_in_c(); calledBack(); __asm__ volatile(""); }
*/
import "C"
import "time"

var sink int

func inlined(value int) int {
	return (sink*31 + value) % 1000003 * value % 1009 // inlined
}

//go:noinline
func spin() {
	for i := 0; i < 15000000; i++ {
		sink += inlined(i) // calls the inlined
	}
}

//export calledBack
func calledBack() { spin() }

type clock struct{}

//go:noinline
func (*clock) watch() {
	for end := time.Now().Add(200 * time.Millisecond); time.Now().Before(end); {
	}
}

//go:noinline
func down(depth int) int {
	var room [64]int
	if depth == 0 {
		spin()
		return 0
	}
	room[depth%64] = depth
	return down(depth-1) + room[sink&63]
}

func main() {
	time.Sleep(300 * time.Millisecond)
	spin()
	C.enter_c()
	new(clock).watch()
	down(200)
}
