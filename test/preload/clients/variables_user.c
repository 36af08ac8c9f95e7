// variables_user LIBRARY: calls the library made from variables.c.
#include <dlfcn.h>

#include "expect.h"

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  int (*loads_the_driver)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "loads_the_driver");
  EXPECT(loads_the_driver != NULL && loads_the_driver());
  return puts("done") < 0;
}
