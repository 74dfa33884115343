import { Module } from '@nestjs/common';
import { CatalogueModule } from '../catalogue/catalogue.module.js';
import { CheckoutController } from './checkout.controller.js';
import { PaymentsService } from './payments.service.js';
import { ShippingService } from './shipping.service.js';

@Module({
  imports: [CatalogueModule],
  controllers: [CheckoutController],
  providers: [PaymentsService, ShippingService],
})
export class CheckoutModule {}
