from judge import Case, uniform


def reference_impl(x, y, N):
    y.copy_(3 * x)


def generate_example_test():
    return Case("example", "Small enough to follow.", {"N": 3}, {"x": [1.0, -0.5, 0.25]})


def generate_functional_test():
    return [Case("one", "The smallest size.", {"N": 1}, {"x": uniform(-1, 1)})]


def generate_performance_test():
    return Case("performance", "The largest size.", {"N": 1000}, {"x": uniform(-1, 1)})
