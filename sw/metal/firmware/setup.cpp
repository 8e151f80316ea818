// Makes a core's circular buffers before its kernels start. Each has four run-time arguments.
void kernel_main() {
  using namespace dojix;
  const uint32_t* word = reinterpret_cast<const uint32_t*>(get_arg_addr(0));
  for (const uint32_t* end = word + launch.own_arguments; word < end; word += 4) {
    command<Group::CONTROL, Control::HOLD>(word[0], word[1]);
    command<Group::CONTROL, Control::SETUP>(word[2], word[3]);
  }
}
