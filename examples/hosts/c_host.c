/* A time loop in plain C. It prints the state after each step.
 *
 *   sympzoo export p_sympnet.pendulum --dt 0.1 -o pendulum.c
 *   cc -O2 -I. c_host.c pendulum.c -lm -o c_host
 *   ./c_host 1000 1.0 0.0
 */
#include <stdio.h>
#include <stdlib.h>

#include "pendulum.h"

int main(int argc, char **argv)
{
    double x[PENDULUM_DIM];
    if (argc != 2 + PENDULUM_DIM) {
        fprintf(stderr, "usage: %s STEPS %s %s\n", argv[0], pendulum_state_names[0], pendulum_state_names[1]);
        return 2;
    }
    for (int i = 0; i < PENDULUM_DIM; i++) x[i] = atof(argv[2 + i]);

    for (int steps = atoi(argv[1]); steps > 0; steps--) {
        if (pendulum_advance(x, x)) {
            fprintf(stderr, "The state left the model's limits.\n");
            return 1;
        }
        printf("%.17g,%.17g\n", x[0], x[1]);
    }
    return 0;
}
