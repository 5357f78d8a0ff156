/* Preloaded into every container, so that the lab (lab/names.py) answers getaddrinfo in place of DNS. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Send the namespace and the name, and return the answer's lines, or NULL if the lab is gone. */
static FILE *ask_the_lab(const char *name) {
    const char *namespace = getenv("LAB_NAMESPACE");
    struct sockaddr_un lab = {.sun_family = AF_UNIX, .sun_path = LAB_SOCKET};
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, (struct sockaddr *)&lab, sizeof lab) ||
        dprintf(connection, "%s %s\n", namespace ? namespace : "default", name) < 0) {
        close(connection);
        return NULL;
    }
    return fdopen(connection, "r");
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    int wants_numeric = numeric.ai_flags & AI_NUMERICHOST;
    numeric.ai_flags |= AI_NUMERICHOST;
    int outcome = real(name, service, &numeric, found);
    if (outcome != EAI_NONAME || !name || wants_numeric) return outcome;

    FILE *answer = ask_the_lab(name);
    if (!answer) return EAI_AGAIN;
    char line[64];
    for (struct addrinfo **end = found; fscanf(answer, "%63s", line) == 1;) {
        if (!strcmp(line, "outside")) {
            outcome = real(name, service, hints, found);
        } else if (!real(line, service, &numeric, end)) {
            outcome = 0;
            while (*end) end = &(*end)->ai_next;
        }
    }
    fclose(answer);
    return outcome;
}
