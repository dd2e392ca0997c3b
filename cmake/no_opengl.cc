// Debian's OpenCV refers to this for its OpenGL buffers, which endoeval does not use. Defining it
// removes the dependency on OpenGL and X11.
extern "C" void* glXGetProcAddressARB(const unsigned char* /*name*/) { return nullptr; }
