/* The devices that gpumuster exec may choose from. */
#pragma once

#include "model/facts.h"

/* A device that the program could use as things stand. */
typedef struct {
    Device device;     /* first, so that the placement's answer leads back here */
    const char *entry; /* what names it in the visibility variable */
    size_t index;      /* its number as the program would see it */
} Candidate;

typedef struct {
    DeviceList devices; /* Candidates */
    Vendor vendor;
    size_t listed; /* with those that accept no work, which are not offered */
    bool narrowed; /* a variable hides some of the node's */
} Offer;

/* Returns the node, with its layout. Unless devices are `wanted`, no GPU driver is asked. */
Node *offer_find(const Settings *settings, bool wanted, Offer *offered);
