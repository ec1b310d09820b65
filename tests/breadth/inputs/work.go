// Goroutines whose stacks grow and move, garbage, and a panic with its callers.
package main

import (
	"fmt"
	"runtime"
)

type node struct{ left, right *node }

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func (n *node) size() int {
	if n == nil {
		return 0
	}
	return 1 + n.left.size() + n.right.size()
}

func main() {
	sizes, sum := make(chan int), 0
	for i := 0; i < 50; i++ {
		go func() { sizes <- tree(14).size() }()
	}
	for i := 0; i < 50; i++ {
		sum += <-sizes
	}
	defer func() { fmt.Println(sum, recover(), runtime.Callers(0, make([]uintptr, 32))) }()
	fmt.Println(tree(0).left)
}
