// # 7. The checker
//
// A kernel with a data race can give the right answer for months, and the wrong one on the next GPU. One that writes
// past the end of a buffer may spoil something far away. Testing the result finds neither.
//
// So kiln has one more device, the *evaluator*. It interprets a kernel slowly, checks each access, and throws a
// `KernelFault` at the first mistake. Run this lesson with `scripts/demo 07_checker`, and read the messages.
#include "lesson.hpp"

#include <kiln/kiln.hpp>

using namespace kiln;

// ## Out of bounds
//
// A kernel runs on the device that its buffers are on, and a buffer's last argument chooses that. A launch may return
// before its kernel has ended, so a fault shows at the next wait or read at the latest.
void out_of_bounds() {
    const Device checker = evaluator_device();
    Buffer<int> x(10, checker), steps(10, checker);

    const auto one_too_far = [&] {
        parallel_for(10, [&](Index i) { steps[i] = x[i + 1] - x[i]; });
        checker.wait();
    };
    expect(throws<KernelFault>(one_too_far), "the last work-item reads past the end");
}

// ## A data race
//
// These are the votes of [lesson 3](03_kernels.cpp), without the atomic operation. The checker does not have to be
// unlucky to see the race. It notes who has touched each element, and asks whether anything puts them in order.
void data_race() {
    const Device checker = evaluator_device();
    Buffer<int> counts(3, checker);

    const auto count_votes = [&] {
        parallel_for(30, [&](Index i) { counts[i % 3] += 1; });
        checker.wait();
    };
    expect(throws<KernelFault>(count_votes), "two work-items write one count");
}

// ## A missing barrier
//
// This is the kernel of [lesson 6](06_groups.cpp) in which each work-item reads another's number.
void missing_barrier() {
    const Device checker = evaluator_device();
    Buffer<int> y(64, checker);

    const auto reverse_ids = [&](bool waits) {
        launch(Grid{.groups = 1, .group = 64}, [&] {
            const auto board = shared<int>(64);
            board[local_id()] = local_id();
            if (waits) barrier();
            y[local_id()] = board[63 - local_id()];
        });
        return y.get(0);
    };
    expect(throws<KernelFault>([&] { reverse_ids(false); }), "without the barrier it is refused");
    expect(reverse_ids(true) == 63, "with the barrier it passes");
}

// ## Printing and checking on any device
//
// `print` writes a line from each work-item that reaches it. `check` is a kernel's `assert`, but the work-item goes on
// after it. Both work at full size on a real device.
void printing_and_checking() {
    const Buffer<int> ages{31, -2, 58};

    const auto inspect = [&] {
        parallel_for(ages.size(), [&](Index i) {
            if_(ages[i] < 0, [&] { print("person {} is {} years old", i, ages[i]); });
            check(ages[i] >= 0, "an age is not negative");
        });
        ages.device().wait();
    };
    expect(throws<KernelFault>(inspect), "a failed check is thrown on the host");
}

int main() { return run({out_of_bounds, data_race, missing_barrier, printing_and_checking}); }

// ## Try it
//
// You need not change a program to check it. `KILN_DEVICE=evaluator scripts/demo 06_groups` makes the evaluator the
// default device. Do so with that lesson's barrier taken out, and make it a habit for each new kernel, on small inputs.
//
// [Debugging](../../docs/debugging.md#the-checker) lists what it finds. Next: [measuring speed](08_speed.cpp).
