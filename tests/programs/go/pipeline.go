// usage: pipeline ROUNDS. Goroutines switch just less often than weft's budget allows.
package main

import (
	"crypto/sha512"
	"os"
	"strconv"
)

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	jobs, sums := make(chan []byte), make(chan [64]byte)
	go func() {
		for job := range jobs {
			sums <- sha512.Sum512(job)
		}
	}()
	block := make([]byte, 128<<10)
	for i := 0; i < rounds*100; i++ {
		jobs <- block
		<-sums
	}
}
