// Allocates over a large live heap, so that the collector's workers take turns with it.
package main

type node struct{ next *node }

var live *node
var waste []*node

func main() {
	for i := 0; i < 3000000; i++ {
		live = &node{live}
	}
	for i := 0; i < 20000; i++ {
		waste = make([]*node, 1000)
	}
}
