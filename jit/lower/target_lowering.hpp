#pragma once

#include "jit/lower/emitter.hpp"
#include "jit/tree/matrix_instruction.hpp"

namespace kiln::detail {

/// Everything in which the LLVM routes differ. Values are scalars unless said otherwise.
class TargetLowering {
public:
    TargetLowering() = default;
    TargetLowering(const TargetLowering&) = delete;
    TargetLowering& operator=(const TargetLowering&) = delete;
    virtual ~TargetLowering() = default;

    virtual bool cuts_long_kernels() const = 0;
    virtual llvm::Value* argument(std::size_t index) = 0;
    /// A vector where `Divergence` finds the position varying, else lane 0's.
    virtual llvm::Value* position(Position which, unsigned dimension) = 0;
    virtual llvm::Value* shared_array(unsigned number) = 0;
    /// Takes scalars or vectors.
    virtual llvm::Value* library_math(Op op, llvm::ArrayRef<llvm::Value*> operands) = 0;
    /// `pointer` has the node's type as its pointee. Only `atomic_add` is given floating values.
    virtual llvm::Value* atomic(const Node& node, llvm::Value* pointer, llvm::Value* value, llvm::Value* expected) = 0;
    virtual void fence(Order order, Scope scope) = 0;
    /// A floating value as an integer, by the tree's rule. Null unless the hardware has just that rule.
    virtual llvm::Value* saturated(llvm::Value* /*real*/, Type /*integer*/) { return nullptr; }
    /// `min` or `max` of floating values. Null unless the hardware has a quicker way.
    virtual llvm::Value* extreme(Op /*op*/, llvm::Value* /*a*/, llvm::Value* /*b*/) { return nullptr; }
    /// See `SelectHint::lower_quantile`. Null unless the hardware has a quicker way.
    virtual llvm::Value* lower_quantile(llvm::Value* /*probability*/) { return nullptr; }
    /// Between `f32` and the bits of a 16-bit float, for the types that the target has told `flatten` to keep.
    virtual llvm::Value* convert_small_float(llvm::Value* /*value*/, Type /*from*/, Type /*to*/) {
        llvm_unreachable("this target keeps no 16-bit floats");
    }
    virtual std::vector<llvm::Value*> matrix(const MatrixInstruction& /*instruction*/,
                                             llvm::ArrayRef<llvm::Value*> /*operands*/) {
        llvm_unreachable("this target has no matrix instructions");
    }
    /// See `LoadHint::streaming`. Null unless the hardware takes that hint.
    virtual llvm::Value* streaming_load(llvm::Value* /*pointer*/, Type /*type*/) { return nullptr; }
    /// Asks that the loads so far start before what follows.
    virtual void issue_loads() {}
    /// Into a cache that all cores share. The SPIR-V translator takes none.
    virtual void prefetch(llvm::Value* /*pointer*/) {}
    virtual void pause(std::uint64_t /*nanoseconds*/) {}
    virtual void barrier() = 0;
    /// On a SIMD target `value` is a vector, and the result has the shape of `lane`.
    virtual llvm::Value* shuffle(llvm::Value* value, llvm::Value* lane) = 0;
    /// On a SIMD target `condition` is a vector.
    virtual llvm::Value* ballot(llvm::Value* condition) = 0;
    /// The lanes whose `value` agrees with this one's in that bit, and perhaps missing ones. Null if `ballot` does as
    /// well.
    virtual llvm::Value* agreeing_lanes(llvm::Value* /*value*/, unsigned /*bit*/) { return nullptr; }
};

/// The blocks from `first` up to `next`, in their function's order. Control enters them only at `first`.
struct Piece {
    llvm::BasicBlock *first, *next;
};

/// Emits a kernel's tree, which has no functions left, at the emitter's position.
/// `mask` says which lanes run, at least one; it is null where there is only one lane.
/// Returns how a long kernel can be cut up, without any of its barriers.
std::vector<Piece> lower(const KernelSource& kernel, const Divergence& divergence, Emitter& emit,
                         TargetLowering& target, llvm::Value* mask);

/// An atomic operation as LLVM's own instruction.
llvm::Value* native_atomic(Emitter& emit, const Node& node, llvm::AtomicOrdering ordering, llvm::Value* pointer,
                           llvm::Value* value, llvm::Value* expected);

/// A floating `atomic_add`, as a loop round the target's `atomic_compare_exchange`.
llvm::Value* add_by_exchanging(Emitter& emit, TargetLowering& target, Node node, llvm::Value* pointer,
                               llvm::Value* value);

/// An ordered atomic operation, as the relaxed one that `access` emits and the fences that give it that order.
llvm::Value* between_fences(TargetLowering& target, const Node& node,
                            FunctionRef<llvm::Value*(const Node& relaxed)> access);

}  // namespace kiln::detail
