// Makes a known number of calls while its stacks grow, and amid panics, collections and preemption.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const workers = 8

var total int64

//go:noinline
func leaf(n int) int { return n + 1 }

//go:noinline
func down(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return down(depth-1) + room[depth%64]
}

//go:noinline
func load(pointer *int, n int) int { return leaf(n) + *pointer }

//go:noinline
func rescue() (n int) {
	defer func() {
		if recover() != nil {
			n = leaf(0)
		}
	}()
	return load(nil, 1)
}

//go:noinline
func quit() { runtime.Goexit() }

//go:noinline
func spin(count int) (sum int) {
	for i := 0; i < count; i++ {
		sum = leaf(sum)
	}
	return sum
}

//go:noinline
func nap() { time.Sleep(50 * time.Millisecond) }

//go:noinline
func work(group *sync.WaitGroup, count int) {
	defer group.Done()
	sum := spin(count)
	for i := 0; i < 10; i++ {
		sum += down(999) + rescue()
		runtime.GC()
	}
	atomic.AddInt64(&total, int64(sum))
	quit()
}

func round(count int) int64 {
	var group sync.WaitGroup
	total = 0
	group.Add(workers)
	for i := 0; i < workers; i++ {
		go work(&group, count)
	}
	group.Wait()
	return total
}

// Its arguments are a count, and perhaps a command to run.
func main() {
	count, _ := strconv.Atoi(os.Args[1])
	fmt.Println(round(count))
	nap()
	if len(os.Args) > 2 {
		output, _ := exec.Command(os.Args[2], os.Args[3:]...).Output()
		fmt.Print(string(output))
	}
}
