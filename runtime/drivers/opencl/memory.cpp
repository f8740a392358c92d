#include "runtime/drivers/opencl/memory.hpp"

#include "runtime/drivers/opencl/backend.hpp"

#include <boost/align/aligned_allocator.hpp>

#include <list>

namespace kiln::detail::opencl {
namespace {

class OpenClMemory final : public Memory {
public:
    OpenClMemory(OpenClBackend& owner, MemoryHandle buffer, std::size_t bytes)
        : Memory(owner), handle(std::move(buffer)), device_(owner), size_(bytes) {}

    OpenClMemory(const OpenClMemory&) = delete;
    OpenClMemory& operator=(const OpenClMemory&) = delete;
    ~OpenClMemory() override { device_.note_release(size_); }

    void read(std::size_t offset, std::size_t bytes, void* to, Waits waits) override {
        const auto start = [&](void* pinned) { read(offset, bytes, pinned, Waits::no); };
        if (waits == Waits::yes && device_.pinned_reader.read(to, bytes, start)) return;
        issue("read", "clEnqueueReadBuffer", {use(offset, bytes, false)}, waits,
              [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
                  return clEnqueueReadBuffer(queue, handle.get(), blocks, offset, bytes, to, 0, nullptr, event);
              });
        if (waits == Waits::yes) device_.report_noted_failure();
    }

    void write(std::size_t offset, std::size_t bytes, const void* from, Waits waits) override {
        issue("write", "clEnqueueWriteBuffer", {use(offset, bytes, true)}, waits,
              [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
                  return clEnqueueWriteBuffer(queue, handle.get(), blocks, offset, bytes, from, 0, nullptr, event);
              });
    }

    void write_snapshot(std::size_t offset, std::size_t bytes, const void* from) override {
        copy_from(offset, {device_.allocate_copy({static_cast<const std::byte*>(from), bytes}), 0, bytes});
    }

    // OpenCL fills only with a short power of two. NVIDIA's fill also takes its length modulo 2^32, and faults at a
    // large offset. So only the start is filled, and copies spread it.
    void fill(std::size_t bytes, const void* element, std::size_t element_size) override {
        constexpr std::size_t longest_pattern = 128, longest_fill = std::size_t{1} << 30;
        const bool is_pattern = std::has_single_bit(element_size) && element_size <= longest_pattern;
        const std::size_t start = is_pattern ? std::min(bytes, longest_fill) : element_size;
        if (is_pattern)
            issue("fill", "clEnqueueFillBuffer", {use(0, start, true)}, Waits::no,
                  [&](cl_command_queue queue, cl_bool, cl_event* event) {
                      return clEnqueueFillBuffer(queue, handle.get(), element, element_size, 0, start, 0, nullptr,
                                                 event);
                  });
        else write(0, element_size, element, Waits::yes);
        for (std::size_t done = start; done < bytes; done *= 2) copy(*this, 0, done, std::min(done, bytes - done));
    }

    void copy_from(std::size_t offset, const MemoryRange& source) override {
        const bool overlaps =
            source.memory.get() == this && offset < source.bits + source.bytes && source.bits < offset + source.bytes;
        if (overlaps) {
            const MemoryRange staged = detail::allocate(Device(backend), source.bytes, 1);
            staged.memory->copy_from(0, source);
            copy_from(offset, staged);
        } else {
            copy(static_cast<OpenClMemory&>(*source.memory), source.bits, offset, source.bytes);
        }
    }

    // OpenCL allows no work on a buffer while any part of it is mapped. So a part is copied instead.
    void* map(std::size_t offset, std::size_t bytes, bool writes) override {
        const std::scoped_lock lock(mutex_);
        for (Mapped& known : mapped_) {
            if (offset < known.begin || known.end < offset + bytes || (writes && !known.writes)) continue;
            ++known.users;
            return known.address + (offset - known.begin);
        }
        Mapped made{offset, offset + bytes, writes};
        use(offset, bytes, writes);
        if (bytes == size_) {
            made.address = map_whole(writes);
        } else {
            made.copy.resize(bytes);
            made.address = made.copy.data();
            read(offset, bytes, made.address, Waits::yes);
        }
        is_mapped_ = true;
        return mapped_.emplace_back(std::move(made)).address;
    }

    void unmap(std::size_t offset, std::size_t /*bytes*/, void* address) noexcept override {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find_if(mapped_, [&](const Mapped& each) {
            return each.begin <= offset && offset < each.end && each.address + (offset - each.begin) == address;
        });
        if (--found->users != 0) return;
        const Mapped ended = std::move(*found);
        mapped_.erase(found);
        is_mapped_ = !mapped_.empty();
        if (ended.copy.empty()) unmap_whole(ended.address, ended.writes);
        else if (ended.writes)
            device_.note_failure_of([&] { write_snapshot(ended.begin, ended.copy.size(), ended.address); });
    }

    Use use(std::size_t offset, std::size_t bytes, bool writes) {
        if (is_mapped_.load(std::memory_order_relaxed)) expect_unmapped(offset, offset + bytes, writes);
        return {&history_, offset, offset + bytes, writes};
    }

    const MemoryHandle handle;

private:
    static constexpr std::size_t widest_element = 128;

    struct Mapped {
        std::size_t begin, end;
        bool writes;
        std::size_t users = 1;
        std::byte* address = nullptr;
        std::vector<std::byte, boost::alignment::aligned_allocator<std::byte, widest_element>> copy = {};
    };

    void expect_unmapped(std::size_t begin, std::size_t end, bool writes) {
        const std::scoped_lock lock(mutex_);
        for (const Mapped& each : mapped_)
            if ((writes || each.writes) && each.begin < end && begin < each.end)
                throw LaunchError("kiln: these elements are mapped to the host, so the device cannot use them. Let the "
                                  "result of map_to_host die first, or map a const buffer if both only read.");
    }

    std::byte* map_whole(bool writes) {
        void* address = nullptr;
        const auto enqueue = [&](cl_command_queue queue, cl_bool blocks, cl_event* event) {
            cl_int status = CL_SUCCESS;
            address = clEnqueueMapBuffer(queue, handle.get(), blocks, writes ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ,
                                         0, size_, 0, nullptr, event, &status);
            return status;
        };
        try {
            issue("map", "clEnqueueMapBuffer", {use(0, size_, writes)}, Waits::yes, enqueue);
            device_.report_noted_failure();
        } catch (const Error&) {
            if (address != nullptr) unmap_whole(address, writes);
            throw;
        }
        return static_cast<std::byte*>(address);
    }

    void unmap_whole(void* address, bool writes) noexcept {
        device_.note_failure_of([&] {
            issue("unmap", "clEnqueueUnmapMemObject", {use(0, size_, writes)}, Waits::no,
                  [&](cl_command_queue queue, cl_bool, cl_event* event) {
                      return clEnqueueUnmapMemObject(queue, handle.get(), address, 0, nullptr, event);
                  });
        });
    }

    void issue(const char* name, const char* call, std::initializer_list<Use> uses, Waits waits,
               decltype(DriverCall::enqueue) enqueue) {
        device_.queues().issue({"copy", name, call, uses, waits, enqueue});
    }

    void copy(OpenClMemory& source, std::size_t from, std::size_t to, std::size_t bytes) {
        issue("copy", "clEnqueueCopyBuffer", {source.use(from, bytes, false), use(to, bytes, true)}, Waits::no,
              [&](cl_command_queue queue, cl_bool, cl_event* event) {
                  return clEnqueueCopyBuffer(queue, source.handle.get(), handle.get(), from, to, bytes, 0, nullptr,
                                             event);
              });
    }

    OpenClBackend& device_;
    std::size_t size_;
    History history_;
    std::recursive_mutex mutex_;
    std::atomic<bool> is_mapped_;
    std::list<Mapped> mapped_;
};

}  // namespace

std::shared_ptr<Memory> memory_for(OpenClBackend& device, MemoryHandle buffer, std::size_t bytes) {
    return std::make_shared<OpenClMemory>(device, std::move(buffer), bytes);
}

cl_mem handle_of(const MemoryRange& range) {
    return range.memory ? static_cast<const OpenClMemory&>(*range.memory).handle.get() : nullptr;
}

Use use_of(const MemoryRange& range, bool writes) {
    return static_cast<OpenClMemory&>(*range.memory).use(range.bits, range.bytes, writes);
}

}  // namespace kiln::detail::opencl
