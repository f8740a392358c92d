#include "runtime/core/device_log.hpp"

#include "jit/lang/kernel_log.hpp"
#include "runtime/core/backend.hpp"

#include <kiln/tree/error.hpp>

#include <cstdio>

namespace kiln::detail {
namespace {

using namespace kernel_log;
using Header = std::array<std::uint32_t, header_words>;

// The records go too: a kernel that the evaluator stops may have claimed one and not written it.
void clear(const MemoryRange& buffer, std::size_t used) {
    const std::uint32_t zero = 0;
    buffer.memory->fill((header_words + used) * sizeof zero, &zero, sizeof zero);
}

}  // namespace

void DeviceLog::launch(bool prints, FunctionRef<void(const MemoryRange&)> launch) {
    const std::scoped_lock lock(mutex_);
    if (!buffer_.memory) {
        const MemoryRange fresh = allocate(Device(backend_), header_words + record_words, sizeof(std::uint32_t));
        clear(fresh, record_words);
        buffer_ = fresh;
    }
    may_have_failed_ = true;
    try {
        launch(buffer_);
    } catch (const KernelFault&) {
        // What the kernel said before the evaluator stopped it may explain the fault.
        drain();
        throw_if_failed();
        throw;
    }
    if (prints) drain();
}

void DeviceLog::report_failure() {
    if (!may_have_failed_) return;
    const std::scoped_lock lock(mutex_);
    drain();
    may_have_failed_ = false;
    throw_if_failed();
}

void DeviceLog::drain() {
    Header header{};
    buffer_.memory->read(0, sizeof header, header.data(), Waits::yes);
    if (header == Header{}) return;
    std::vector<std::uint32_t> records(std::min(header[used_word], record_words));
    if (!records.empty())
        buffer_.memory->read(sizeof header, records.size() * sizeof(std::uint32_t), records.data(), Waits::yes);
    clear(buffer_, records.size());

    std::string text = format_records(records);
    if (header[used_word] > record_words)
        text += "kiln: this launch printed more than 4 MB of values; the rest is dropped.\n";
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
    if (header[failure_word] != 0 && failure_.empty()) failure_ = describe_failure(header);
}

void DeviceLog::throw_if_failed() {
    if (!failure_.empty()) throw KernelFault(std::exchange(failure_, {}));
}

}  // namespace kiln::detail
