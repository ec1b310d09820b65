// usage: calls COUNT. It makes COUNT calls, of the three tiny functions of calls.c.
package main

import (
	"fmt"
	"os"
	"strconv"
)

//go:noinline
func add(x int) int { return x + 1000 }

//go:noinline
func twice(x int) int { return x*2 + 1000 }

//go:noinline
func both(x int) int { return add(x) ^ twice(x) }

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	sum := 0
	for i := 0; i < count/3; i++ {
		sum += both(i)
	}
	fmt.Println(sum)
}
