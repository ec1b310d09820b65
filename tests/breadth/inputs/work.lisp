; Garbage, conditions, non-local exits and big numbers.
(defun tree (depth) (if (= depth 0) nil (cons (tree (1- depth)) (tree (1- depth)))))
(defun size (node) (if node (+ 1 (size (car node)) (size (cdr node))) 0))
(defun fail (depth) (if (= depth 0) (error "bottom") (unwind-protect (fail (1- depth)) (tree 2))))
(print (loop repeat 8 sum (size (tree 12))))
(print (loop repeat 200 count (handler-case (fail 10) (error () t))))
#+sbcl (sb-ext:gc :full t)
#+sbcl (print (sb-thread:join-thread (sb-thread:make-thread (lambda () (sb-ext:gc) (size (tree 18))))))
(print (mod (expt 7 20000) 1000003))
