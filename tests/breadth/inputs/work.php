<?php
// Fibers, cycles for the collector, exceptions and a backtrace.
function fail($depth) { return $depth ? array_map('fail', [$depth - 1]) : throw new Exception('bottom'); }
$fiber = new Fiber(function () { for ($n = 0;; $n++) Fiber::suspend($n); });
$sum = $fiber->start();
for ($i = 0; $i < 40000; $i++) {
    $cycle = new stdClass;
    $cycle->self = $cycle;
    $sum += $fiber->resume() + strlen(preg_replace('/1+/', '', md5("$i")));
}
try { fail(4); } catch (Exception $e) { echo $e->getTraceAsString(), "\n"; }
echo $sum, ' ', gc_status()['runs'], "\n";
