/* The PCI bus, from sysfs. */
#pragma once

#include "model/facts.h"

const char *pci_folder(const char *address);
/* A file in the device's sysfs folder, or NULL. */
const char *pci_attribute(const char *address, const char *name);
Vendor pci_vendor(unsigned id);
/* The kernel driver that holds it, or NULL. */
const char *pci_driver(const char *address);

typedef struct {
    const char *address;
    unsigned vendor, device, class_id;
} PciIdentity;

PciIdentity pci_identify(const char *address);
/* "10de:2330". */
const char *pci_model(PciIdentity identity);
/* NULL unless it is a GPU that computes, or a network adapter. */
Device *pci_classify(PciIdentity identity);
/* The host bridge and then each PCI bridge down to the device. */
Texts pci_bridges(const char *address);
/* The address of a vendor's device whose domain is not known; NULL unless there is just one. */
const char *pci_find(Vendor vendor, unsigned bus, unsigned device, unsigned function);
void pci_list_gpus(Node *node);
/* The links from a device up to its root port, as they are at this moment. */
HopList pci_links(const char *address);
/* The kernel's counts for a device. If `aer` holds earlier ones, their increase is recorded too. */
void pci_read_errors(const char *address, Aer *aer);
