// A web server that takes no care to stop gracefully: web [HEALTHY_AFTER_SECONDS]
//
// It serves port 8080 and dies at once on SIGTERM, with whatever it was doing. /slow takes 5 s.
// Until HEALTHY_AFTER_SECONDS have passed, every request gets 503.
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static time_t healthy_at;

static void* serve(void* argument) {
  const int fd = (int)(intptr_t)argument;
  char request[4096];
  while (read(fd, request, sizeof request) >= 9) {
    if (strncmp(request, "GET /slow", 9) == 0) sleep(5);
    const char* reply = time(NULL) < healthy_at
                            ? "HTTP/1.1 503 Starting\r\nContent-Length: 0\r\n\r\n"
                            : "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n";
    if (write(fd, reply, strlen(reply)) < 0) break;
  }
  close(fd);
  return NULL;
}

static void die(int sig) { _exit(128 + sig); }

int main(int argc, char** argv) {
  healthy_at = time(NULL) + (argc > 1 ? atoi(argv[1]) : 0);
  signal(SIGTERM, die);
  signal(SIGPIPE, SIG_IGN);
  const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8080)};
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int yes = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(listener, (const struct sockaddr*)&address, sizeof address) || listen(listener, 1024)) {
    perror("web");
    return 1;
  }
  for (;;) {
    const int fd = accept(listener, NULL, NULL);
    pthread_t thread;
    if (fd >= 0 && pthread_create(&thread, NULL, serve, (void*)(intptr_t)fd) == 0) {
      pthread_detach(thread);
    }
  }
}
