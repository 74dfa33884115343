import { Body, Controller, Post } from '@nestjs/common';
import { z } from 'zod';
import { CatalogueService } from '../catalogue/catalogue.service.js';
import { PaymentsService } from './payments.service.js';
import { ShippingService } from './shipping.service.js';

const orderSchema = z.object({ productId: z.string(), postcode: z.string().trim().min(1).max(12) });

type Order = z.infer<typeof orderSchema>;

export interface Receipt {
  paymentId: string;
  totalCents: number;
}

@Controller('checkout')
export class CheckoutController {
  constructor(
    private readonly catalogue: CatalogueService,
    private readonly shipping: ShippingService,
    private readonly payments: PaymentsService,
  ) {}

  /** The payment comes last, so that no other outage can fail an order that has been paid for. */
  @Post()
  async checkOut(@Body({ schema: orderSchema }) order: Order): Promise<Receipt> {
    const product = await this.catalogue.find(order.productId);
    const quote = await this.shipping.quote(order.postcode);
    const totalCents = product.priceCents + quote.priceCents;
    const payment = await this.payments.charge(totalCents);
    return { paymentId: payment.id, totalCents };
  }
}
