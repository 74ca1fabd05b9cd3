/* The text of an hwloc export, made into what any build of hwloc 2 reads whole. */
#pragma once

#include "model/facts.h"

typedef struct {
    const char *text;
    long long version; /* the major one of its format; UNKNOWN if it does not say */
    Texts aliases;     /* ALIAS=DOMAIN, for each PCI domain of more than 16 bits */
} XmlExport;

XmlExport xml_export_prepare(const char *text);
/* Gives the devices their true domains again. */
void xml_export_restore(const XmlExport *export, Layout *layout);
