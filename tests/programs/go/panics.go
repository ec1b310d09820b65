// Waits a little, and panics.
package main

import "time"

func main() {
	time.Sleep(100 * time.Millisecond)
	panic("out of stock")
}
