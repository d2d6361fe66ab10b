// Watches every load and store of a kernel, for what a real card would get wrong only now and then.
#ifndef TG_SPEC_CUDA_RACES_H
#define TG_SPEC_CUDA_RACES_H

#include <vector>

// Lasts for one launch.
struct race_watch {
  race_watch(const std::vector<char> &parameters, const std::vector<char> &dynamic_shared);
  ~race_watch();
};

void note_barrier();
void note_end_of_block();

// The statics of a module that NVRTC made are shared memory, as the plug-in's own are.
void note_module(const char *start, const char *end);

// Of a block that is freed, or a module that is unloaded.
void forget_accesses(const void *start);

#endif
