// A program that knows Drover only through its own shared library.
int sum_of_indexes(int tasks);

int main() { return sum_of_indexes(100) == 4950 ? 0 : 1; }
