// Preloaded into a release build of LLVM, which exports VPlan::dump but has no flag that calls it.
// It traps the entry of each transform named in VPLANCK_STAGES and appends the plan to the file VPLANCK_PLANS.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define TRAP_BYTE 0xCC
#define RETURN_BYTE 0xC3
#define TRAP_FLAG 0x100
#define MOST_HOOKS 256

typedef struct {
  uint8_t *entry;
  uint8_t first_byte;
  // Empty for the hook that only learns the function's name.
  char pass[96];
} Hook;

static Hook hooks[MOST_HOOKS];
static size_t hook_count;
// The hook whose first instruction is being run, with its trap taken out.
static Hook *lifted;
static FILE *plans;
static volatile int is_dumping;
static const char *function_name = "";
static uint8_t *number_metadata;
static void (*dump_plan)(const void *plan);
static const char *(*value_name)(const void *value);

// LLVM dumps to standard error, a few bytes at a time, and the compiler's own messages go there too.
ssize_t write(int descriptor, const void *bytes, size_t count) {
  if (is_dumping && descriptor == STDERR_FILENO) return (ssize_t)fwrite(bytes, 1, count, plans);
  return syscall(SYS_write, descriptor, bytes, count);
}

static void print_plan(const Hook *hook, const void *plan) {
  fprintf(plans, "VPlan for loop in '%s' before %s\n", function_name, hook->pass);
  // LLVM numbers all of the module's metadata anew for each recipe that has some, which takes minutes on a large file.
  uint8_t unused = 0, *numbering = number_metadata != NULL ? number_metadata : &unused, first_byte = *numbering;
  *numbering = RETURN_BYTE;
  is_dumping = 1;
  dump_plan(plan);
  is_dumping = 0;
  *numbering = first_byte;
  // The compiler may be about to crash.
  fflush(plans);
}

static void trapped(int number, siginfo_t *details, void *raw_context) {
  (void)details;
  greg_t *registers = ((ucontext_t *)raw_context)->uc_mcontext.gregs;
  if (lifted != NULL) {
    lifted->entry[0] = TRAP_BYTE;
    registers[REG_EFL] &= ~(greg_t)TRAP_FLAG;
    lifted = NULL;
    return;
  }
  for (size_t index = 0; index < hook_count; index++) {
    Hook *hook = &hooks[index];
    if ((greg_t)(hook->entry + 1) != registers[REG_RIP]) continue;
    if (hook->pass[0] != '\0') {
      print_plan(hook, (const void *)registers[REG_RDI]);
    } else {
      // The result's address and `this` come before the function.
      function_name = value_name((const void *)registers[REG_RDX]);
    }
    hook->entry[0] = hook->first_byte;
    registers[REG_RIP] = (greg_t)hook->entry;
    registers[REG_EFL] |= TRAP_FLAG;
    lifted = hook;
    return;
  }
  // The compiler's own trap ends it, as it would without the probe.
  signal(number, SIG_DFL);
  raise(number);
}

static int make_writable(const uint8_t *entry) {
  uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
  void *page = (void *)((uintptr_t)entry / page_size * page_size);
  return mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0;
}

static void add_hook(uint8_t *entry, const char *owner, const char *name, int length) {
  if (hook_count == MOST_HOOKS || entry[0] == TRAP_BYTE || !make_writable(entry)) return;
  Hook *hook = &hooks[hook_count++];
  hook->entry = entry;
  hook->first_byte = entry[0];
  snprintf(hook->pass, sizeof hook->pass, "%s%.*s", owner, length, name);
  entry[0] = TRAP_BYTE;
}

static const char *after(const char *text, const char *prefix) {
  size_t length = strlen(prefix);
  return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

// `stages` has a comma before and after each name.
static void consider(const char *symbol, uint8_t *entry, const char *stages) {
  const char *member = after(symbol, "_ZN4llvm15VPlanTransforms");
  if (member != NULL) {
    char *name, wanted[96];
    int length = (int)strtol(member, &name, 10);
    snprintf(wanted, sizeof wanted, ",%.*s,", length, name);
    if (strstr(stages, wanted) != NULL && after(name + length, "ERNS_5VPlanE") != NULL) {
      add_hook(entry, "VPlanTransforms::", name, length);
    }
  } else if (after(symbol, "_ZN4llvm5VPlan7executeE") != NULL) {
    add_hook(entry, "VPlan::execute", "", 0);
  } else if (after(symbol, "_ZN4llvm17LoopVectorizePass3runE") != NULL) {
    add_hook(entry, "", "", 0);
  } else if (after(symbol, "_ZN4llvm11SlotTracker23processFunctionMetadataE") != NULL && make_writable(entry)) {
    number_metadata = entry;
  }
}

// The rest of each symbol's name changes from release to release, so all that the library exports are looked at.
static void hook_exports(const struct link_map *library, const char *stages) {
  const ElfW(Sym) *symbols = NULL;
  const char *names = NULL;
  const uint32_t *table = NULL;
  for (const ElfW(Dyn) *item = library->l_ld; item->d_tag != DT_NULL; item++) {
    if (item->d_tag == DT_SYMTAB) symbols = (const void *)item->d_un.d_ptr;
    if (item->d_tag == DT_STRTAB) names = (const void *)item->d_un.d_ptr;
    if (item->d_tag == DT_GNU_HASH) table = (const void *)item->d_un.d_ptr;
  }
  if (symbols == NULL || names == NULL || table == NULL) return;
  uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
  const uint32_t *buckets = table + 4 + 2 * filter_words, *chains = buckets + bucket_count;
  for (uint32_t bucket = 0; bucket < bucket_count; bucket++) {
    for (uint32_t index = buckets[bucket]; index >= first_hashed && index != 0; index++) {
      if (symbols[index].st_shndx != SHN_UNDEF) {
        consider(names + symbols[index].st_name, (uint8_t *)(library->l_addr + symbols[index].st_value), stages);
      }
      if (chains[index - first_hashed] & 1) break;
    }
  }
}

// LLVM's crash reporter would take the traps for itself.
int sigaction(int number, const struct sigaction *action, struct sigaction *before) {
  int (*original)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
  return original(number, number == SIGTRAP && hook_count > 0 ? NULL : action, before);
}

__attribute__((constructor)) static void start(void) {
  // Even if vplanck is killed outright, the compiler ends with it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const char *path = getenv("VPLANCK_PLANS"), *stages = getenv("VPLANCK_STAGES");
  dump_plan = dlsym(RTLD_DEFAULT, "_ZNK4llvm5VPlan4dumpEv");
  value_name = dlsym(RTLD_DEFAULT, "LLVMGetValueName");
  Dl_info place;
  struct link_map *library;
  if (path == NULL || stages == NULL || dump_plan == NULL || value_name == NULL) return;
  if (!dladdr1((void *)dump_plan, &place, (void **)&library, RTLD_DL_LINKMAP)) return;
  plans = fopen(path, "ae");
  if (plans == NULL) return;
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = trapped, .sa_flags = SA_SIGINFO}, NULL);
  hook_exports(library, stages);
}
