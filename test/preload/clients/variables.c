// A library that keeps a driver call in an exported variable of the same name, as cuew does.
#include <dlfcn.h>
#include <stddef.h>

int (*cuMemFree_v2)(unsigned long long block);

int loads_the_driver(void) {
  if (cuMemFree_v2 != NULL) return 0;
  cuMemFree_v2 = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemFree_v2");
  return cuMemFree_v2(1) != 0;
}
