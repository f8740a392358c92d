// A Python module whose kernel works in NumPy's and PyTorch's own memory. use_it.py calls it.
#include <kiln/cuda.hpp>
#include <kiln/dlpack.hpp>
#include <kiln/kiln.hpp>

#include <pybind11/pybind11.h>

namespace py = pybind11;
using namespace kiln;
using namespace py::literals;

namespace {

auto smoothed(const ShapedSpan<const float>& image) {
    const auto beside = [&](int down, int right) { return shifted(image, {down, right}, Boundary::clamp); };
    return 0.25F * (beside(-1, 0) + beside(1, 0) + beside(0, -1) + beside(0, 1));
}

/// While it lives, kiln's work on a CUDA array goes to the stream with this number.
class Stream {
public:
    /// The protocol calls the legacy stream 1, as CUDA does too.
    Stream(bool is_cuda, std::uintptr_t number) : number_(std::max<std::uintptr_t>(number, 1)) {
        if (is_cuda) queue_ = cu::adopt(std::bit_cast<cu::Stream>(number_));
    }

    /// PyTorch's current stream, for one of its CUDA tensors.
    static Stream of(const py::object& array) {
        if (!py::getattr(array, "is_cuda", py::bool_(false)).cast<bool>()) return {false, 0};
        const py::object current = py::module_::import("torch.cuda").attr("current_stream")(array.attr("device"));
        return {true, current.attr("cuda_stream").cast<std::uintptr_t>()};
    }

    template <TensorElement T>
    ShapedSpan<T> view(const py::object& array) const {
        const py::object share = array.attr("__dlpack__");
        py::capsule capsule = queue_ ? share("stream"_a = number_) : share();
        const ShapedSpan<T> made = from_dlpack<T>(capsule.get_pointer<DLManagedTensor>());
        // The new name tells the capsule that the tensor has another owner.
        capsule.set_name("used_dltensor");
        return made;
    }

private:
    std::uintptr_t number_;
    std::optional<Queue> queue_;
};

/// An array of kiln's, for `numpy.from_dlpack` or `torch.from_dlpack`.
struct Result {
    bool is_cuda() const { return image.device().route() == Route::cuda; }

    py::capsule share(const py::object& stream) const {
        const Stream readers(is_cuda(), stream.is_none() ? 0
                                                         : static_cast<std::uintptr_t>(std::max(
                                                               stream.cast<std::intptr_t>(), std::intptr_t{0})));
        const PyCapsule_Destructor delete_if_unused = [](PyObject* capsule) {
            if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
            auto* const unused = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
            unused->deleter(unused);
        };
        return py::capsule(to_dlpack(image), "dltensor", delete_if_unused);
    }

    ShapedSpan<float> image;
    py::object device;
};

}  // namespace

PYBIND11_MODULE(kiln_example, module) {
    py::class_<Result>(module, "Result")
        .def("__dlpack__", &Result::share, "stream"_a = py::none())
        .def("__dlpack_device__", [](const Result& result) { return result.device; });

    module.def("smooth", [](const py::object& image, const py::object& out) {
        const Stream stream = Stream::of(image);
        assign(stream.view<float>(out), smoothed(stream.view<const float>(image)));
    });
    module.def("smoothed", [](const py::object& image) {
        const Stream stream = Stream::of(image);
        const auto result = smoothed(stream.view<const float>(image));
        Buffer<float> elements = eval(result);
        return Result{reshape(elements, result.shape()), image.attr("__dlpack_device__")()};
    });
}
