// NVRTC makes machine code for the very card, so the driver need not be as new as it is. The
// runtime can load such code only from CUDA 12.8 on, so the driver does that.
#include "kernels/cuda/replay/nvrtc.cuh"

#if !__has_include(<nvrtc.h>)
const char *why_nvrtc_is_missing() { return "tg was built without nvrtc.h"; }

std::shared_ptr<const compiled_kernel> compile(tg_queue *queue, const std::string &) {
  fail(queue, why_nvrtc_is_missing());
  return nullptr;
}

bool launch_compiled(tg_queue *, const compiled_kernel &, int64_t, const void *) { return false; }
void close_nvrtc(tg_queue *) {}
#else
#include <cuda.h>
#include <nvrtc.h>

#include <map>
#include <vector>

#include "kernels/cuda/library.cuh"

namespace {
constexpr size_t MOST_IDLE_KERNELS = 1024;

struct header {
  const char *name, *text;
};

const header headers[] = {
#include "embedded_headers.inc"
};

struct compiler_library : shared_library {
  TG_LIBRARY_FUNCTION(nvrtc, Version);
  TG_LIBRARY_FUNCTION(nvrtc, GetNumSupportedArchs);
  TG_LIBRARY_FUNCTION(nvrtc, GetSupportedArchs);
  TG_LIBRARY_FUNCTION(nvrtc, GetErrorString);
  TG_LIBRARY_FUNCTION(nvrtc, CreateProgram);
  TG_LIBRARY_FUNCTION(nvrtc, DestroyProgram);
  TG_LIBRARY_FUNCTION(nvrtc, CompileProgram);
  TG_LIBRARY_FUNCTION(nvrtc, GetProgramLogSize);
  TG_LIBRARY_FUNCTION(nvrtc, GetProgramLog);
  TG_LIBRARY_FUNCTION(nvrtc, GetCUBINSize);
  TG_LIBRARY_FUNCTION(nvrtc, GetCUBIN);
  TG_LIBRARY_FUNCTION(nvrtc, GetPTXSize);
  TG_LIBRARY_FUNCTION(nvrtc, GetPTX);

  // NVRTC opens its built-ins by name, but not along the run path that led the plug-in to it.
  compiler_library() : shared_library("nvrtc", CUDA_VERSION / 1000) {
    int major = 0, minor = 0;
    if (*fault || Version(&major, &minor) != NVRTC_SUCCESS) return;
    char builtins[64];
    (void)snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    (void)dlopen(builtins, RTLD_NOW);
  }
};

struct driver_library : shared_library {
  using shared_library::shared_library;

  TG_LIBRARY_FUNCTION(cu, GetErrorString);
  TG_LIBRARY_FUNCTION(cu, ModuleLoadData);
  TG_LIBRARY_FUNCTION(cu, ModuleGetFunction);
  TG_LIBRARY_FUNCTION(cu, ModuleUnload);
  TG_LIBRARY_FUNCTION(cu, LaunchKernel);
};

const compiler_library &nvrtc() {
  static const compiler_library opened;
  return opened;
}

const driver_library &driver() {
  static const driver_library opened("cuda", 1);
  return opened;
}

struct program {
  nvrtcProgram handle = nullptr;
  bool is_portable = false; // PTX rather than machine code

  program() = default;
  program(const program &) = delete;
  ~program() {
    if (handle) (void)nvrtc().DestroyProgram(&handle);
  }
};
} // namespace

struct compiled_kernel {
  CUmodule module = nullptr;
  CUfunction function = nullptr;

  compiled_kernel() = default;
  compiled_kernel(const compiled_kernel &) = delete;
  ~compiled_kernel() {
    if (module) (void)driver().ModuleUnload(module);
  }
};

struct nvrtc_state {
  std::map<std::string, std::shared_ptr<const compiled_kernel>> kernels; // by source
  size_t limit = MOST_IDLE_KERNELS;
};

const char *why_nvrtc_is_missing() {
  const char *fault = *nvrtc().fault ? nvrtc().fault : driver().fault;
  return *fault ? fault : nullptr;
}

static bool succeeded(tg_queue *queue, nvrtcResult result) {
  return result == NVRTC_SUCCESS || fail(queue, nvrtc().GetErrorString(result));
}

static bool succeeded(tg_queue *queue, CUresult result) {
  if (result == CUDA_SUCCESS) return true;
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return tg_queue_fail(queue, tg_fault_of(TG_FAULT_MEMORY, TG_OP_copy));
  const char *reason = nullptr;
  (void)driver().GetErrorString(result, &reason);
  return fail(queue, reason ? reason : "the driver gave an unknown error");
}

static bool create(tg_queue *queue, const std::string &source, program *made) {
  std::vector<const char *> names, texts;
  for (const header &each : headers) {
    names.push_back(each.name);
    texts.push_back(each.text);
  }
  return succeeded(queue, nvrtc().CreateProgram(&made->handle, source.c_str(), "fused.cu",
                                                static_cast<int>(names.size()), texts.data(),
                                                names.data()));
}

static bool fail_with_log(tg_queue *queue, const program &failed, nvrtcResult result) {
  size_t size = 0;
  if (!succeeded(queue, nvrtc().GetProgramLogSize(failed.handle, &size))) return false;
  std::string log(size, '\0');
  if (size > 0 && !succeeded(queue, nvrtc().GetProgramLog(failed.handle, log.data()))) return false;
  return fail(queue, (nvrtc().GetErrorString(result) + (": " + log)).c_str());
}

// A card that is newer than NVRTC gets PTX for the newest that it knows, as it does from nvcc.
static bool choose_target(tg_queue *queue, program *created, std::string *target) {
  int major = 0, minor = 0, count = 0, ordinal = gpu_of(queue).ordinal;
  if (!succeeded(queue,
                 cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal)) ||
      !succeeded(queue,
                 cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, ordinal)) ||
      !succeeded(queue, nvrtc().GetNumSupportedArchs(&count)))
    return false;
  std::vector<int> known(count); // ascending
  if (!succeeded(queue, nvrtc().GetSupportedArchs(known.data()))) return false;
  int card = 10 * major + minor, chosen = card;
  for (int architecture : known) chosen = architecture <= card ? architecture : chosen;
  created->is_portable = chosen != card;
  *target = (created->is_portable ? "compute_" : "sm_") + std::to_string(chosen);
  return true;
}

static bool build(tg_queue *queue, program *created) {
  std::string target;
  if (!choose_target(queue, created, &target)) return false;
  std::string architecture = "--gpu-architecture=" + target;
  const char *options[] = {architecture.c_str(), "--std=c++17", "--disable-warnings"};
  nvrtcResult result = nvrtc().CompileProgram(created->handle, std::size(options), options);
  return result == NVRTC_SUCCESS || fail_with_log(queue, *created, result);
}

static bool load(tg_queue *queue, const program &built, compiled_kernel *kernel) {
  auto get_size = built.is_portable ? nvrtc().GetPTXSize : nvrtc().GetCUBINSize;
  auto get_code = built.is_portable ? nvrtc().GetPTX : nvrtc().GetCUBIN;
  size_t size = 0;
  if (!succeeded(queue, get_size(built.handle, &size))) return false;
  std::vector<char> code(size);
  return succeeded(queue, get_code(built.handle, code.data())) &&
         succeeded(queue, driver().ModuleLoadData(&kernel->module, code.data())) &&
         succeeded(queue, driver().ModuleGetFunction(&kernel->function, kernel->module, "run"));
}

// One that nothing refers to may still be queued.
static bool drop_idle_kernels(tg_queue *queue, nvrtc_state &state) {
  if (!await_stream(queue, nullptr)) return false;
  for (auto entry = state.kernels.begin(); entry != state.kernels.end();)
    entry = entry->second.use_count() == 1 ? state.kernels.erase(entry) : std::next(entry);
  state.limit = state.kernels.size() + MOST_IDLE_KERNELS;
  return true;
}

std::shared_ptr<const compiled_kernel> compile(tg_queue *queue, const std::string &source) {
  nvrtc_state *&state = gpu_of(queue).nvrtc;
  if (!state) state = new nvrtc_state;
  if (auto found = state->kernels.find(source); found != state->kernels.end()) return found->second;
  if (state->kernels.size() >= state->limit && !drop_idle_kernels(queue, *state)) return nullptr;
  program text;
  auto kernel = std::make_shared<compiled_kernel>();
  if (!create(queue, source, &text) || !build(queue, &text) || !load(queue, text, kernel.get()))
    return nullptr;
  gpu_of(queue).replays.compiled++;
  return state->kernels[source] = kernel;
}

bool launch_compiled(tg_queue *queue, const compiled_kernel &kernel, int64_t blocks,
                     const void *job) {
  void *parameters[] = {const_cast<void *>(job)};
  return succeeded(queue, driver().LaunchKernel(kernel.function, grid_for(blocks), 1, 1, THREADS, 1,
                                                1, 0, gpu_of(queue).stream, parameters, nullptr));
}

void close_nvrtc(tg_queue *queue) {
  delete gpu_of(queue).nvrtc;
  gpu_of(queue).nvrtc = nullptr;
}
#endif
