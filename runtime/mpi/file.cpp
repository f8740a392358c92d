// Each rank opens the file on its own: a block is one long run of bytes, which collective I/O would not improve, and a
// rank that cannot open the file then holds up no other.
#include "runtime/mpi/spread_memory.hpp"

#include <kiln/mpi.hpp>

#include <boost/scope_exit.hpp>
#include <fmt/core.h>

#include <random>

namespace kiln::detail {
namespace {

class File {
public:
    File(const std::filesystem::path& path, int mode) : name_(fmt::format("\"{}\"", path.string())) {
        if (std::filesystem::is_directory(path)) throw Error(fmt::format("kiln::mpi: {} is a folder.", name_));
        check_mpi(MPI_File_open(MPI_COMM_SELF, path.c_str(), mode, MPI_INFO_NULL, &handle_), "opening " + name_);
    }
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File() {
        if (handle_ != MPI_FILE_NULL) MPI_File_close(&handle_);
    }

    void close() { check_mpi(MPI_File_close(&handle_), "closing " + name_); }

    std::size_t size() const {
        MPI_Offset bytes = 0;
        check_mpi(MPI_File_get_size(handle_, &bytes), "measuring " + name_);
        return static_cast<std::size_t>(bytes);
    }

    void resize(std::size_t bytes) {
        check_mpi(MPI_File_set_size(handle_, static_cast<MPI_Offset>(bytes)), "resizing " + name_);
    }

    void read_into(const MemoryRange& block, std::size_t offset) const {
        in_pieces(block, [&](const MemoryRange& piece, std::size_t done, std::byte* staged) {
            move_whole("reading", MPI_File_read_at, offset + done, staged, piece.bytes);
            write(piece, staged, piece.bytes, 1);
        });
    }

    void write_from(const MemoryRange& block, std::size_t offset) {
        in_pieces(block, [&](const MemoryRange& piece, std::size_t done, std::byte* staged) {
            read(piece, staged, piece.bytes, 1);
            move_whole("writing", MPI_File_write_at, offset + done, staged, piece.bytes);
        });
    }

private:
    static void in_pieces(const MemoryRange& block,
                          FunctionRef<void(const MemoryRange&, std::size_t, std::byte*)> move) {
        std::vector<std::byte> staged(std::min(block.bytes, std::size_t{16} << 20));
        for (std::size_t done = 0; done < block.bytes; done += staged.size())
            move(slice(block, done, std::min(staged.size(), block.bytes - done), 1), done, staged.data());
    }

    template <class Move>
    void move_whole(const char* verb, Move move, std::size_t offset, std::byte* staged, std::size_t bytes) const {
        MPI_Status status{};
        int moved = 0;
        const std::string what = fmt::format("{} {}", verb, name_);
        check_mpi(move(handle_, static_cast<MPI_Offset>(offset), staged, static_cast<int>(bytes), MPI_BYTE, &status),
                  what);
        check_mpi(MPI_Get_count(&status, MPI_BYTE, &moved), what);
        if (std::cmp_not_equal(moved, bytes))
            throw Error(fmt::format("kiln::mpi: {} moved {} bytes of {} at offset {}.", what, moved, bytes, offset));
    }

    std::string name_;
    MPI_File handle_ = MPI_FILE_NULL;
};

}  // namespace

MemoryRange read_spread(const std::filesystem::path& path, std::size_t element_size, const mpi::Spread& spread) {
    Ranks& ranks = ranks_of(backend_of(mpi::device(spread.communicator)));
    std::optional<File> file;
    std::size_t bytes = 0;
    ranks.attempt([&] {
        bytes = file.emplace(path, MPI_MODE_RDONLY).size();
        if (bytes % element_size != 0)
            throw Error(fmt::format("kiln::mpi: \"{}\" has {} bytes, which is no whole number of elements of {}.",
                                    path.string(), bytes, element_size));
    });
    ranks.agree();
    const MemoryRange array = allocate_spread(bytes / element_size, element_size, spread);
    ranks.attempt([&] { file->read_into(block_of(array), offset_of_block(array) * element_size); });
    ranks.agree();
    return array;
}

void write_spread(const std::filesystem::path& path, const MemoryRange& array) {
    const SpreadMemory& memory = SpreadMemory::of(array);
    Ranks& ranks = memory.ranks;
    // A new file takes the old one's place only when every rank has written its block.
    const auto mark = ranks.gather(std::array{std::random_device()()}).front().front();
    std::error_code ignored;
    const bool exists = std::filesystem::exists(path, ignored);
    const std::filesystem::path target = exists ? std::filesystem::canonical(path, ignored) : path,
                                partial = fmt::format("{}.{:08x}.partial", target.string(), mark);
    BOOST_SCOPE_EXIT_ALL(&) {
        if (ranks.own() == 0) std::filesystem::remove(partial, ignored);
    };
    std::optional<File> file;
    if (ranks.own() == 0)
        ranks.attempt([&] {
            if (exists) File(path, MPI_MODE_WRONLY).close();
            file.emplace(partial, MPI_MODE_WRONLY | MPI_MODE_CREATE).resize(array.bytes);
            if (exists) std::filesystem::permissions(partial, std::filesystem::status(target).permissions());
        });
    ranks.agree();
    ranks.attempt([&] {
        if (!file) file.emplace(partial, MPI_MODE_WRONLY);
        file->write_from(block_of(array), offset_of_block(array) * memory.element_size);
        file->close();
    });
    ranks.agree();
    if (ranks.own() == 0) ranks.attempt([&] { std::filesystem::rename(partial, target); });
    ranks.agree();
}

}  // namespace kiln::detail
