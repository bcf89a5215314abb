#include "base/build_id.h"

#include "base/text.h"

#include <link.h>
#include <sys/param.h>

static void search_notes(struct cursor notes, struct buf *out)
{
	struct cursor name, value;
	Elf32_Nhdr head;

	while (cursor_copy(&notes, sizeof head, &head) == ERR_NONE &&
	       cursor_take(&notes, roundup(head.n_namesz, 4U), &name) == ERR_NONE &&
	       cursor_take(&notes, roundup(head.n_descsz, 4U), &value) == ERR_NONE)
		if (head.n_type == NT_GNU_BUILD_ID && cursor_eat(&name, ELF_NOTE_GNU))
			text_add_hex(out, cursor_of(value.at, head.n_descsz));
}

/* The program comes first, and its libraries are of no interest. */
static int search_program(struct dl_phdr_info *program, UNUSED size_t size, void *out)
{
	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		// NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
		const void *at = (const void *)(program->dlpi_addr + segment->p_vaddr);

		if (segment->p_type == PT_NOTE)
			search_notes(cursor_of(at, segment->p_memsz), out);
	}
	return 1;
}

void build_id_add(struct buf *out)
{
	(void)dl_iterate_phdr(search_program, out);
}
