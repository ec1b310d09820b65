; Garbage, deep recursion, and continuations that escape and are entered again.
(define (tree depth) (if (= depth 0) '() (cons (tree (- depth 1)) (tree (- depth 1)))))
(define (size node) (if (pair? node) (+ 1 (size (car node)) (size (cdr node))) 0))
(define (factorial n) (if (= n 0) 1 (* n (factorial (- n 1)))))
(define (again times)
  (let ((count 0) (resume #f))
    (dynamic-wind
      (lambda () #f)
      (lambda () (call-with-current-continuation (lambda (k) (set! resume k))))
      (lambda () (set! count (+ count 1))))
    (if (< count times) (resume #f) count)))
(do ((i 0 (+ i 1)) (sum 0 (+ sum (size (tree 12)))))
    ((= i 30) (display (list sum (again 2000) (modulo (factorial 1000) 1000003))) (newline)))
