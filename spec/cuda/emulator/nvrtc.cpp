// NVRTC is the host's compiler here. That is slow, so it is absent unless TG_EMULATED_NVRTC is set.
// If that names the real libnvrtc, which needs no GPU, each program must pass that too. If it is
// "old", the compiler does not know the emulated card.
#include "nvrtc.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "cuda.h"
#include "races.h"

#undef dlopen
#undef dlsym

namespace fs = std::filesystem;

struct emulated_program {
  std::string source, name, log;
  std::vector<const char *> texts, names;
  fs::path folder;
  bool has_machine_code;
};

struct emulated_module {
  void *file;
  void (*run)(const void *job);
  size_t job_bytes;
};

namespace {
constexpr char ENTRY[] = R"(
extern "C" void enter(const void *job) { run(*static_cast<const program *>(job)); }
extern "C" const size_t job_bytes = sizeof(program);
[[gnu::visibility("hidden")]] extern const char __ehdr_start[], _end[];
extern "C" const char *const bounds[] = {__ehdr_start, _end};
)";

const char *setting() { return getenv("TG_EMULATED_NVRTC"); }

std::vector<int> known_architectures() {
  return strcmp(setting(), "old") == 0 ? std::vector{75, 80} : std::vector{75, 80, 90, 100};
}

// Whether an option names a known architecture, with "sm" or "compute" for `kind`.
bool has_target(int count, const char *const *options, const std::string &kind) {
  for (int architecture : known_architectures()) {
    std::string option = "--gpu-architecture=" + kind + "_" + std::to_string(architecture);
    if (std::count(options, options + count, option)) return true;
  }
  return false;
}

void write(const fs::path &path, const std::string &text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << text;
}

// Kernels find their thread's number and their barriers in this plug-in.
std::string own_path() {
  Dl_info found;
  dladdr(reinterpret_cast<void *>(setting), &found);
  return fs::absolute(found.dli_fname);
}

// As on a GPU, an access that is not aligned is fatal. So is signed overflow, which NVRTC assumes
// away.
bool compile_for_host(emulated_program &p) {
  std::string folder = fs::temp_directory_path() / "tg-nvrtc-XXXXXX";
  if (!mkdtemp(folder.data())) return false;
  p.folder = folder;
  write(p.folder / "kernel.cpp", p.source + ENTRY);
  write(p.folder / "cuda_runtime.h", "");
  for (size_t i = 0; i < p.names.size(); i++) {
    if (*p.texts[i]) write(p.folder / p.names[i], p.texts[i]);
  }
  std::stringstream command, log;
  command << "cd " << p.folder << " && " << fs::path(TG_HOST_COMPILER) << " -include "
          << fs::path(TG_DEVICE_HEADER) << " -std=c++17 -w -I. -ffp-contract=off -fPIC"
          << " -fsanitize=alignment,signed-integer-overflow -fsanitize-undefined-trap-on-error"
          << " " TG_WATCH_FLAGS " -c kernel.cpp 2>log && " << fs::path(TG_HOST_COMPILER)
          << " -shared kernel.o " << fs::path(own_path()) << " -o kernel.so 2>log";
  bool is_well = system(command.str().c_str()) == 0;
  log << std::ifstream(p.folder / "log").rdbuf();
  p.log = log.str();
  return is_well;
}

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))

bool compile_for_real(emulated_program &p, int count, const char *const *options) {
  void *library = dlopen(setting(), RTLD_NOW);
  if (!library) emulation_failed(dlerror());
  nvrtcProgram real = nullptr;
  REAL(nvrtcCreateProgram)
  (&real, p.source.c_str(), p.name.c_str(), static_cast<int>(p.names.size()), p.texts.data(),
   p.names.data());
  size_t code_bytes = 0, log_bytes = 0;
  if (REAL(nvrtcCompileProgram)(real, count, options) == NVRTC_SUCCESS)
    REAL(nvrtcGetCUBINSize)(real, &code_bytes);
  REAL(nvrtcGetProgramLogSize)(real, &log_bytes);
  p.log.resize(log_bytes);
  REAL(nvrtcGetProgramLog)(real, p.log.data());
  REAL(nvrtcDestroyProgram)(&real);
  return code_bytes > 0;
}

nvrtcResult give_size(const std::string &text, size_t *size) {
  *size = text.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string &text, char *copy) {
  memcpy(copy, text.c_str(), text.size() + 1);
  return NVRTC_SUCCESS;
}
} // namespace

nvrtcResult nvrtcVersion(int *major, int *minor) {
  *major = CUDA_VERSION / 1000;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  *count = static_cast<int>(known_architectures().size());
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
  for (int architecture : known_architectures()) *architectures++ = architecture;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult) { return "the emulated NVRTC failed"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int headers, const char *const *texts, const char *const *names) {
  *program =
      new emulated_program{source, name, "", {texts, texts + headers}, {names, names + headers}};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
  if (!(*program)->folder.empty()) fs::remove_all((*program)->folder);
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
  program->has_machine_code = has_target(count, options, "sm");
  if (!program->has_machine_code && !has_target(count, options, "compute"))
    return NVRTC_ERROR_INVALID_OPTION;
  bool is_well = (!strstr(setting(), "libnvrtc") || compile_for_real(*program, count, options)) &&
                 compile_for_host(*program);
  return is_well ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
  return give_size(program->log, size);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) { return give(program->log, log); }

// The code is only the shared object's path.
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) {
  return give_size(program->folder / "kernel.so", size);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *code) {
  return give(program->folder / "kernel.so", code);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
  *size = 0;
  return program->has_machine_code ? nvrtcGetPTXSize(program, size) : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *code) {
  return program->has_machine_code ? nvrtcGetPTX(program, code) : NVRTC_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char **text) {
  *text = "the emulated driver refused a call";
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  if (!image) return CUDA_ERROR_INVALID_VALUE;
  void *file = dlopen(static_cast<const char *>(image), RTLD_NOW);
  if (!file) emulation_failed(dlerror());
  const auto *bounds = static_cast<const char *const *>(dlsym(file, "bounds"));
  note_module(bounds[0], bounds[1]);
  *module =
      new emulated_module{file, reinterpret_cast<void (*)(const void *)>(dlsym(file, "enter")),
                          *static_cast<const size_t *>(dlsym(file, "job_bytes"))};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  *function = module;
  return dlsym(module->file, name) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleUnload(CUmodule module) {
  forget_accesses(*static_cast<const char *const *>(dlsym(module->file, "bounds")));
  dlclose(module->file);
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
  cudaLaunchConfig_t config = {grid_x, block_x, shared_bytes, stream};
  bool is_valid = grid_y * grid_z * block_y * block_z == 1 && !extra && function->job_bytes <= 4096;
  return is_valid && start_kernel(config, function->run, *parameters, function->job_bytes)
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

#define OWN(name) \
  { #name, reinterpret_cast < void *>(name) }

void *find_in_nvrtc_or_driver(const char *name) {
  const std::map<std::string, void *> functions = {
      OWN(nvrtcGetErrorString),    OWN(nvrtcCreateProgram),     OWN(nvrtcDestroyProgram),
      OWN(nvrtcCompileProgram),    OWN(nvrtcGetProgramLogSize), OWN(nvrtcGetProgramLog),
      OWN(nvrtcGetCUBINSize),      OWN(nvrtcGetCUBIN),          OWN(cuGetErrorString),
      OWN(cuModuleLoadData),       OWN(cuModuleGetFunction),    OWN(cuModuleUnload),
      OWN(cuLaunchKernel),         OWN(nvrtcVersion),           OWN(nvrtcGetNumSupportedArchs),
      OWN(nvrtcGetSupportedArchs), OWN(nvrtcGetPTXSize),        OWN(nvrtcGetPTX),
  };
  return setting() && functions.count(name) ? functions.at(name) : nullptr;
}
