/* True native faults for the tests, which compile this file. */
#include <Python.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define FAULT(name) static PyObject *name(PyObject *self, PyObject *unused)

FAULT(segfault) {
    *(volatile int *)0 = 1;
    Py_RETURN_NONE;
}

FAULT(call_abort) { abort(); }

FAULT(exit_zero) { exit(0); }

static int descend(volatile char *above) {
    volatile char frame[512];
    frame[0] = *above;
    return descend(frame) + frame[0];
}

FAULT(overflow_stack) {
    char start = 0;
    return PyLong_FromLong(descend(&start));
}

FAULT(print_buffered) {
    printf("from C, with no newline");
    fprintf(stderr, "C error");
    Py_RETURN_NONE;
}

FAULT(hold_gil) {
    for (volatile int forever = 1; forever;) {
    }
    Py_RETURN_NONE;
}

FAULT(openmp_region) {
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads += 1;
    return PyLong_FromLong(threads);
}

FAULT(openmp_limit) { return PyLong_FromLong(omp_get_max_threads()); }

#define METHOD(name) {#name, name, METH_NOARGS, NULL}

static PyMethodDef methods[] = {
    METHOD(segfault), METHOD(call_abort),    METHOD(exit_zero),    METHOD(overflow_stack), METHOD(print_buffered),
    METHOD(hold_gil), METHOD(openmp_region), METHOD(openmp_limit), {NULL},
};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "faulty", NULL, -1, methods};

PyMODINIT_FUNC PyInit_faulty(void) { return PyModule_Create(&module); }
