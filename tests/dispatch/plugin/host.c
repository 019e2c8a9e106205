// A host, compiled as C or as C++, that is linked to the plug-in or opens the one that its argument names.
// It fails unless malloc and operator new are the system's, for the host and for the plug-in alike.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int comes_from(const char* what, void* function, const char* library) {
  Dl_info place;
  const char* found = dladdr(function, &place) != 0 ? place.dli_fname : "nowhere";
  printf("%s: %s\n", what, found);
  return strstr(found, library) ? 1 : 0;
}

int main(int argc, char** argv) {
  void* plugin = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : RTLD_DEFAULT;
  unsigned long (*sum_below)(unsigned long);
  void* (*its_malloc)(void);
  void* (*its_new)(void);
  *(void**)&sum_below = dlsym(plugin, "plugin_sum_below");
  *(void**)&its_malloc = dlsym(plugin, "plugin_malloc");
  *(void**)&its_new = dlsym(plugin, "plugin_operator_new");
  if (!sum_below || !its_malloc || !its_new) {
    puts("the plug-in did not load");
    return 1;
  }

  int right = sum_below(1000) == 499500;
  right &= comes_from("the host's malloc", dlsym(RTLD_DEFAULT, "malloc"), "/libc.so");
  right &= comes_from("the plug-in's malloc", its_malloc(), "/libc.so");
  right &= comes_from("the plug-in's operator new", its_new(), "/libstdc++.so");
#ifdef __cplusplus
  right &= comes_from("the host's operator new", dlsym(RTLD_DEFAULT, "_Znwm"), "/libstdc++.so");
#endif
  return right ? 0 : 1;
}
