#pragma once

#include "jit/lower/target_lowering.hpp"

namespace kiln::detail {

/// One access, by the lanes in `mask`, to `count` neighbouring elements each.
///
/// The lanes' private arrays are interleaved: lane k's copy of the element at byte b lies at `b * lanes + k * size`.
/// So an index that the lanes share gives one vector access. A private pointer holds the address of lane 0's copy.
class MemoryAccess {
public:
    MemoryAccess(Emitter& emit, LaneValues pointer, Type pointer_type, Type element, unsigned count, llvm::Value* mask);

    /// Scalars if all lanes read the same, else vectors. A row can also ask the cache for what lies a page ahead.
    llvm::SmallVector<llvm::Value*, 4> load(bool prefetches);
    /// So many bytes after the first lane's address, if the lanes have a first.
    void prefetch(unsigned distance);
    void store(llvm::ArrayRef<LaneValues> values, bool streaming);
    /// A scalar if `variation` is uniform, else a vector.
    llvm::Value* atomic(TargetLowering& target, const Node& node, Variation variation, const LaneValues& value,
                        const LaneValues& expected);

private:
    using Values = llvm::SmallVector<llvm::Value*, 4>;

    Values load_shared_by_lanes();
    Values load_private();
    Values load_by_lane(bool prefetches);
    void store_shared_by_lanes(const Values& values);
    void store_private(const Values& values);
    void store_by_lane(const Values& values, bool streaming);
    void store_whole_row(llvm::Value* row, bool streaming);
    llvm::Value* add_merged(TargetLowering& target, const Node& node, const LaneValues& value);

    std::int64_t bytes_of_a_lane() const { return static_cast<std::int64_t>(size_.value() * count_); }
    bool runs_backward() const { return pointer_.variation.stride == -bytes_of_a_lane(); }
    /// An i1: whether each lane's elements lie next to those of the lane before.
    llvm::Value* is_one_row();
    llvm::Value* start_of_row();
    /// Or back again.
    llvm::Value* in_order_of_row(llvm::Value* lanes);
    /// A vector with each lane's address of its element `k`.
    llvm::Value* addresses(unsigned k);
    llvm::Value* private_row(unsigned k);
    llvm::Value* cold_if_fallback(llvm::CallInst* access);
    llvm::Value* gather(unsigned k);
    void scatter(llvm::Value* values, unsigned k);
    llvm::Value* row_mask();
    llvm::Value* interleave(Values columns);

    Emitter& emit_;
    LaneValues pointer_;
    bool is_interleaved_, is_bool_;
    llvm::Type* element_;
    llvm::Align size_;
    unsigned count_;
    llvm::Value* mask_;
};

}  // namespace kiln::detail
