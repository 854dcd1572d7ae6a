/* An FMU linked into a program, which prints the state after each step.

   sympzoo export phnn.damped_oscillator --dt 0.1 --platform win64 -o oscillator.fmu
   unzip oscillator.fmu

From its sources, with the standard's three headers in the folder $FMI. The prefix lets other FMUs
be linked in too:

   cc -I$FMI -DFMI2_FUNCTION_PREFIX=oscillator_ -c fmu_host.c
   cc -I$FMI fmu_host.o sources/[fo]*.c -lm -o fmu_host

Or against its library for Windows:

   python -m ziglang cc -target x86_64-windows-gnu -I$FMI fmu_host.c binaries/win64/oscillator.dll

Run it with the GUID from modelDescription.xml:

   ./fmu_host GUID 100 1.0 0.0
*/
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "fmi2Functions.h"

static void complain(fmi2ComponentEnvironment environment, fmi2String name, fmi2Status status,
                     fmi2String category, fmi2String format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

int main(int argc, char **argv)
{
    const fmi2CallbackFunctions callbacks = {complain, calloc, free, NULL, NULL};
    const fmi2ValueReference states[] = {0, 1};
    const double dt = 0.1;
    if (argc != 5) return 2;
    double x[] = {atof(argv[3]), atof(argv[4])};

    fmi2Component fmu = fmi2Instantiate("plant", fmi2CoSimulation, argv[1], "", &callbacks, 0, 0);
    if (!fmu) return 1;
    fmi2SetupExperiment(fmu, fmi2False, 0, 0, fmi2False, 0);
    fmi2SetReal(fmu, states, 2, x);
    fmi2EnterInitializationMode(fmu);
    fmi2ExitInitializationMode(fmu);
    for (int step = 0; step < atoi(argv[2]); step++) {
        if (fmi2DoStep(fmu, step * dt, dt, fmi2True) != fmi2OK) return 1;
        fmi2GetReal(fmu, states, 2, x);
        printf("%.17g,%.17g\n", x[0], x[1]);
    }
    fmi2Terminate(fmu);
    fmi2FreeInstance(fmu);
    return 0;
}
