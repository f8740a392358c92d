// Commands as a CUDA graph, which is captured from a stream of its own.
#include "runtime/drivers/cuda/chain.hpp"
#include "runtime/drivers/cuda/memory.hpp"
#include "runtime/drivers/cuda/program.hpp"
#include "runtime/drivers/cuda/stream.hpp"

namespace kiln::detail::cuda {
namespace {

// Tells the loop whether to make another turn. Only PTX can reach the driver's function for that.
constexpr const char* end_of_turn = R"(.version 8.4
.target sm_70
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 loop, .param .b32 goes_on);
.visible .entry end_of_turn(.param .u64 loop_handle, .param .u64 trips_left) {
    .reg .pred %goes_on;
    .reg .b32 %flag;
    .reg .b64 %loop, %left;
    ld.param.u64 %left, [trips_left];
    ld.global.s64 %left, [%left];
    setp.gt.s64 %goes_on, %left, 0;
    selp.u32 %flag, 1, 0, %goes_on;
    ld.param.u64 %loop, [loop_handle];
    {
        .param .b64 first;
        .param .b32 second;
        st.param.b64 [first], %loop;
        st.param.b32 [second], %flag;
        call.uni cudaGraphSetConditional, (first, second);
    }
    ret;
}
)";

class CudaGraph final : public Graph {
public:
    CudaGraph(CudaBackend& device, FunctionRef<void()> work, const GraphKind& kind) : device_(device) {
        const ContextScope scope = device.enter();
        const auto stream = CudaStream::make(device, CudaStream::Kind::for_a_graph);
        const Address trips_left = kind.trips_left != nullptr ? base_of(*kind.trips_left) + kind.trips_left->bits : 0;
        Chain chain(device, copying_, kind.stops_halfway ? trips_left : 0);
        if (kind.stops_halfway || (kind.is_brief && device.card.overlaps_launches)) stream->chain = &chain;
        const GraphHandle graph = trips_left != 0 ? capture_loop(*stream, work, trips_left) : capture(*stream, work);
        executable_ = obtain<ExecutableHandle>(cuGraphInstantiateWithFlags, graph.get(), 0);
    }

    void launch(std::span<const Access> accesses) override {
        uses_.clear();
        for (const Access& access : accesses) uses_.push_back(use_of(access.range, access.writes));
        issue(device_, "launch", "recording", uses_, Waits::no,
              [&](Stream stream) { cuGraphLaunch(executable_.get(), stream); });
    }

private:
    /// Of a capture that has begun. It is ended whatever happens, and `ended` gets what the driver then gives.
    static void run_captured(CudaStream& stream, FunctionRef<void()> work, FunctionRef<void(CUgraph_st*)> ended) {
        CUgraph_st* graph = nullptr;
        try {
            const QueueScope scope(&stream);
            work();
        } catch (...) {
            cuStreamEndCapture.attempt(stream.handle, &graph);
            ended(graph);
            throw;
        }
        cuStreamEndCapture(stream.handle, &graph);
        ended(graph);
    }

    static GraphHandle capture(CudaStream& stream, FunctionRef<void()> work) {
        GraphHandle graph;
        cuStreamBeginCapture(stream.handle, relaxed_capture);
        run_captured(stream, work, [&](CUgraph_st* made) { graph.reset(made); });
        return graph;
    }

    GraphHandle capture_loop(CudaStream& stream, FunctionRef<void()> work, Address trips_left) {
        ending_ = load_module(end_of_turn);
        auto* const function = obtain<CUfunc_st*>(cuModuleGetFunction, ending_.get(), "end_of_turn");
        auto graph = obtain<GraphHandle>(cuGraphCreate, 0);
        constexpr unsigned goes_on = 1, at_each_launch = 1;
        LoopNode node{.condition = obtain<std::uint64_t>(cuGraphConditionalHandleCreate, graph.get(), device_.context(),
                                                         goes_on, at_each_launch),
                      .context = device_.context()};
        obtain<CUgraphNode_st*>(cuGraphAddNode, graph.get(), nullptr, 0, &node);

        std::array<void*, 2> parameters{&node.condition, &trips_left};
        const auto turn = [&] {
            work();
            cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream.handle, parameters.data(), nullptr);
        };
        cuStreamBeginCaptureToGraph(stream.handle, node.bodies[0], nullptr, nullptr, 0, relaxed_capture);
        run_captured(stream, turn, [](CUgraph_st* /*the_nodes_own*/) {});
        return graph;
    }

    CudaBackend& device_;
    ModuleHandle ending_, copying_;
    ExecutableHandle executable_;
    std::vector<Use> uses_;
};

}  // namespace

std::unique_ptr<Graph> CudaBackend::make_graph(FunctionRef<void()> work, const GraphKind& kind) {
    if (kind.trips_left != nullptr && !card.has_loops) return nullptr;
    return std::make_unique<CudaGraph>(*this, work, kind);
}

}  // namespace kiln::detail::cuda
