/* The modes of terminals, as the kernel has them. */
#include <asm/termbits.h>

#include "decode/constant_tables.h"

const struct constant_set constants_of_terminals[] = {
	SET("terminal_control", "", CBAUD, C(B0), C(B300), C(B1200), C(B2400), C(B4800), C(B9600),
	    C(B19200), C(B38400), C(B57600), C(B115200), C(B230400), C(B460800), C(B921600),
	    C(BOTHER), C(CS6), C(CS7), C(CS8), C(CSTOPB), C(CREAD), C(PARENB), C(PARODD), C(HUPCL),
	    C(CLOCAL), C(CMSPAR), C(CRTSCTS)),
	SET("terminal_input", "", 0, C(IGNBRK), C(BRKINT), C(IGNPAR), C(PARMRK), C(INPCK),
	    C(ISTRIP), C(INLCR), C(IGNCR), C(ICRNL), C(IUCLC), C(IXON), C(IXANY), C(IXOFF),
	    C(IMAXBEL), C(IUTF8)),
	SET("terminal_local", "", 0, C(ISIG), C(ICANON), C(XCASE), C(ECHO), C(ECHOE), C(ECHOK),
	    C(ECHONL), C(NOFLSH), C(TOSTOP), C(ECHOCTL), C(ECHOPRT), C(ECHOKE), C(FLUSHO),
	    C(PENDIN), C(IEXTEN), C(EXTPROC)),
	SET("terminal_output", "", 0, C(OPOST), C(OLCUC), C(ONLCR), C(OCRNL), C(ONOCR), C(ONLRET),
	    C(OFILL), C(OFDEL), C(XTABS)),
	{ 0 },
};
