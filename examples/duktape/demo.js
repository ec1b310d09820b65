// Sorts, throws and reads a file.
var numbers = [];
for (var i = 0, seed = 1; i < 2000; i++) {
  numbers.push(seed = seed * 16807 % 2147483647);
}
numbers.sort(function (a, b) { return a - b; });
print('median: ' + numbers[1000]);

var caught = 0;
for (i = 0; i < 100; i++) {
  try {
    readFile('/no/such/file');
  } catch (error) {
    caught++;
  }
}
print('errors caught: ' + caught);
print('lines in ' + path + ': ' + readFile(path).split('\n').length);
