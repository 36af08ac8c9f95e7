// What differs between processors: the code that C++ cannot express, and glibc's first version.
#pragma once

// clang-format off
#define WARMPOOL_ASM_FUNCTION(name, body) \
  asm(".pushsection .text\n"              \
      ".p2align 4\n"                      \
      ".globl " name "\n"                 \
      ".type " name ", %function\n"       \
      name ":\n"                          \
      ".cfi_startproc\n"                  \
      body                                \
      ".cfi_endproc\n"                    \
      ".size " name ", . - " name "\n"    \
      ".popsection\n");

// JUMP_THROUGH goes to the function whose address is in `variable`. JUMP_TO_CHOICE calls `chooser`
// with the first three arguments and the caller's return address, and goes to the function that it
// returns with those three. Both leave the caller's return address in place.
#if defined(__x86_64__)

#define WARMPOOL_FIRST_GLIBC "GLIBC_2.2.5"
#define WARMPOOL_ASM_JUMP_THROUGH(variable) \
  "endbr64\n"                               \
  "jmp *" variable "(%rip)\n"
#define WARMPOOL_ASM_JUMP_TO_CHOICE(chooser) \
  "endbr64\n"                                \
  "sub $24, %rsp\n"                          \
  ".cfi_adjust_cfa_offset 24\n"              \
  "mov %rdi, (%rsp)\n"                       \
  "mov %rsi, 8(%rsp)\n"                      \
  "mov %rdx, 16(%rsp)\n"                     \
  "mov 24(%rsp), %rcx\n"                     \
  "call " chooser "\n"                       \
  "mov (%rsp), %rdi\n"                       \
  "mov 8(%rsp), %rsi\n"                      \
  "mov 16(%rsp), %rdx\n"                     \
  "add $24, %rsp\n"                          \
  ".cfi_adjust_cfa_offset -24\n"             \
  "jmp *%rax\n"

#elif defined(__aarch64__)

// Hint 34 is "bti c", the landing pad that also accepts a jump through x16.
#define WARMPOOL_FIRST_GLIBC "GLIBC_2.17"
#define WARMPOOL_ASM_JUMP_THROUGH(variable) \
  "hint 34\n"                               \
  "adrp x16, " variable "\n"                \
  "ldr x16, [x16, :lo12:" variable "]\n"    \
  "br x16\n"
#define WARMPOOL_ASM_JUMP_TO_CHOICE(chooser) \
  "hint 34\n"                                \
  "stp x29, x30, [sp, -48]!\n"               \
  ".cfi_def_cfa_offset 48\n"                 \
  ".cfi_offset 29, -48\n"                    \
  ".cfi_offset 30, -40\n"                    \
  "mov x29, sp\n"                            \
  "stp x0, x1, [sp, 16]\n"                   \
  "str x2, [sp, 32]\n"                       \
  "mov x3, x30\n"                            \
  "bl " chooser "\n"                         \
  "mov x16, x0\n"                            \
  "ldp x0, x1, [sp, 16]\n"                   \
  "ldr x2, [sp, 32]\n"                       \
  "ldp x29, x30, [sp], 48\n"                 \
  ".cfi_restore 29\n"                        \
  ".cfi_restore 30\n"                        \
  ".cfi_def_cfa_offset 0\n"                  \
  "br x16\n"

#else
#error "The preload supports x86-64 and aarch64"
#endif
// clang-format on
