double gudermannian(double x);
