// An ATmega328P at 16 MHz under simavr, with its I2C bus, serial port and port D handed to nano.py.

#include <avr_extint.h>
#include <avr_twi.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_hex.h>
#include <stdlib.h>
#include <string.h>

enum Event { I2C_START, I2C_WRITE, I2C_READ, SERIAL_BYTE, PORT_D };
enum { DDRD = 0x2A, PORTD = 0x2B };

static avr_t *avr;
static int (*notify)(enum Event, int value);  // answers I2C events with a byte, or with -1 for silence
static int port_d;

static avr_irq_t *uart(int which) { return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), which); }
static avr_irq_t *twi(int which) { return avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), which); }

static void on_twi(avr_irq_t *irq, uint32_t value, void *unused) {
  const avr_twi_msg_t message = ((avr_twi_msg_irq_t){.u.v = value}).u.twi;
  const uint32_t ack = avr_twi_irq_msg(TWI_COND_ACK, message.addr, 1);
  if (message.msg & TWI_COND_START && notify(I2C_START, message.addr) >= 0) avr_raise_irq(twi(TWI_IRQ_INPUT), ack);
  if (message.msg & TWI_COND_WRITE && notify(I2C_WRITE, message.data) >= 0) avr_raise_irq(twi(TWI_IRQ_INPUT), ack);
  if (message.msg & TWI_COND_READ)
    avr_raise_irq(twi(TWI_IRQ_INPUT), avr_twi_irq_msg(TWI_COND_READ, message.addr, notify(I2C_READ, 0)));
}

static void on_uart(avr_irq_t *irq, uint32_t value, void *unused) { notify(SERIAL_BYTE, value); }

// Returns the chip's data space: registers, then RAM.
uint8_t *nano_create(int (*callback)(enum Event, int)) {
  notify = callback;
  port_d = 0;
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr->frequency = 16000000;
  avr->codeend = avr->flashend;
  uint32_t no_console = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console);
  avr_irq_register_notify(twi(TWI_IRQ_OUTPUT), on_twi, NULL);
  avr_irq_register_notify(uart(UART_IRQ_OUTPUT), on_uart, NULL);
  return avr->data;
}

// The chip starts at the address of the file, as its fuses would make it do for a bootloader.
void nano_load(const char *hex_file) {
  uint32_t size, start;
  uint8_t *code = read_ihex_file(hex_file, &size, &start);
  // Debian's build of Optiboot overruns the end of flash. It jumps only relatively, so it can move down.
  if (start + size > avr->flashend) start -= 512;
  memcpy(avr->flash + start, code, size);
  free(code);
  avr->reset_pc = start;
}

void nano_reset(void) {
  avr_reset(avr);
  avr_regbit_set(avr, avr->reset_flags.extrf);
  // D2 and D3 are interrupt pins too, and simavr crawls while it watches them being low.
  avr_extint_set_strict_lvl_trig(avr, 0, 0);
  avr_extint_set_strict_lvl_trig(avr, 1, 0);
}

void nano_run(uint32_t cycles) {
  for (const avr_cycle_count_t end = avr->cycle + cycles; avr->cycle < end;) {
    if (avr_run(avr) >= cpu_Done) abort();
    const int pins = avr->data[DDRD] << 8 | avr->data[PORTD];
    if (pins != port_d) notify(PORT_D, port_d = pins);
  }
}

void nano_receive(uint8_t byte) { avr_raise_irq(uart(UART_IRQ_INPUT), byte); }
double nano_time_s(void) { return (double)avr->cycle / avr->frequency; }
