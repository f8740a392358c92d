#pragma once

namespace llvm {
class Module;
}

namespace kiln::detail {

/// Throws a `BuildError` unless the module keeps to what the translator is known to handle. On anything else it may
/// end the process, or report success and write invalid SPIR-V.
void check_translatable(llvm::Module& module);

}  // namespace kiln::detail
